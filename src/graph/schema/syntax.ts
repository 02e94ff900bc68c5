/** A schema as it stands in the text: well formed, with no name looked up yet, and every part knowing its place. */

import type { EdgeDefinition, PropertyType } from "./definition.js";
import type { Place } from "../../../feed/gq/place.js";

export interface Word {
  readonly text: string;
  readonly at: Place;
}

export interface Literal extends Word {
  readonly form: "string" | "number" | "name";
}

export interface AnnotationSyntax {
  readonly name: string;
  readonly at: Place;
  readonly value?: Literal;
  readonly options: readonly (readonly [name: Word, value: Literal])[];
}

export type TupleRule = "key" | "unique" | "index";

export interface TupleSyntax {
  readonly rule: TupleRule;
  readonly at: Place;
  readonly fields: readonly Word[];
}

export interface RangeSyntax {
  readonly rule: "range";
  readonly at: Place;
  readonly property: Word;
  readonly min?: string;
  readonly max?: string;
}

export interface CheckSyntax {
  readonly rule: "check";
  readonly at: Place;
  readonly property: Word;
  readonly pattern: Word;
}

export type ConstraintSyntax = TupleSyntax | RangeSyntax | CheckSyntax;

export interface PropertySyntax {
  readonly name: Word;
  readonly type: PropertyType;
  readonly nullable: boolean;
  readonly annotations: readonly AnnotationSyntax[];
  /** Bare `@key`, `@unique` and `@index`, as the one-field constraints they stand for. */
  readonly marks: readonly TupleSyntax[];
}

export interface BodySyntax {
  readonly properties: readonly PropertySyntax[];
  readonly constraints: readonly ConstraintSyntax[];
}

export interface InterfaceSyntax extends BodySyntax {
  readonly kind: "interface";
  readonly name: Word;
  /** Of its text, from brace to brace. */
  readonly bytes: number;
}

export interface NodeSyntax extends BodySyntax {
  readonly kind: "node";
  readonly name: Word;
  readonly annotations: readonly AnnotationSyntax[];
  readonly implements: readonly Word[];
}

export interface EdgeSyntax extends BodySyntax {
  readonly kind: "edge";
  readonly name: Word;
  readonly annotations: readonly AnnotationSyntax[];
  readonly from: Word;
  readonly to: Word;
  readonly cardinality: EdgeDefinition["cardinality"];
}

export type Declaration = InterfaceSyntax | NodeSyntax | EdgeSyntax;
