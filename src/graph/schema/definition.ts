/** A schema as its author wrote it, checked and with interfaces copied in. It has names, and no identities yet. */

export const SCALARS = [
  "String",
  "Bool",
  "I32",
  "I64",
  "U32",
  "U64",
  "F32",
  "F64",
  "Date",
  "DateTime",
  "Blob",
] as const;

export type Scalar = (typeof SCALARS)[number];

export type PropertyType =
  | { readonly form: "scalar"; readonly scalar: Scalar }
  | { readonly form: "list"; readonly scalar: Scalar }
  /** Members are sorted, because their written order means nothing. */
  | { readonly form: "enum"; readonly members: readonly string[] }
  | { readonly form: "vector"; readonly size: number };

/** Metadata such as `@description`, `@embed`, `@rename_from` and unknown annotations. Literals are kept as text. */
export interface Annotation {
  readonly name: string;
  readonly value?: string;
  readonly options?: readonly (readonly [name: string, value: string])[];
}

export interface PropertyDefinition {
  readonly name: string;
  readonly type: PropertyType;
  readonly nullable: boolean;
  readonly annotations: readonly Annotation[];
}

/** A field is a property's name, or "@src" or "@dst" on an edge. */
export type Constraint =
  | { readonly rule: "key" | "unique" | "index"; readonly fields: readonly string[] }
  /** Bounds are decimal text, so 64-bit ones stay exact. */
  | { readonly rule: "range"; readonly property: string; readonly min?: string; readonly max?: string }
  | { readonly rule: "check"; readonly property: string; readonly pattern: string };

export interface InterfaceDefinition {
  readonly name: string;
  readonly properties: readonly PropertyDefinition[];
}

interface EntityDefinition extends InterfaceDefinition {
  /** Bare `@key`, `@unique` and `@index` on a property appear here, not among its annotations. */
  readonly constraints: readonly Constraint[];
  readonly annotations: readonly Annotation[];
}

export interface NodeDefinition extends EntityDefinition {
  readonly kind: "node";
  readonly implements: readonly string[];
}

export interface EdgeDefinition extends EntityDefinition {
  readonly kind: "edge";
  readonly from: string;
  readonly to: string;
  readonly cardinality: { readonly min: number; readonly max?: number };
}

export type TypeDefinition = NodeDefinition | EdgeDefinition;

export interface SchemaDefinition {
  readonly interfaces: readonly InterfaceDefinition[];
  readonly types: readonly TypeDefinition[];
}
