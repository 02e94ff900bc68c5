import type { ValueType } from "../values/value-type.js";

/**
 * How a source declares a column in Arrow, beyond its `ValueType`. None of it affects a value, so the feed ignores it,
 * and only Arrow output uses it.
 */
export interface ArrowForm {
  readonly name: string;
  readonly nullable: boolean;
  /** It names an extension type, among other things. */
  readonly metadata?: readonly (readonly [key: string, value: string])[];
  /** A string, binary or list has 64-bit offsets. */
  readonly large?: true;
  /** The size of a binary that has a fixed one. */
  readonly bytes?: number;
  /** A binary is declared as a struct of Lance's, with the bytes in its field `data`. */
  readonly managedBlob?: true;
  readonly precision?: number;
  readonly zone?: string;
  readonly dictionary?: { readonly bits: 8 | 16 | 32 | 64; readonly signed: boolean; readonly ordered: boolean };
  /** The element of a list, or the fields of a struct. */
  readonly children?: readonly ArrowForm[];
}

/** Without a form, a column is nullable and has the plainest Arrow type that holds its values. */
export interface ArrowField {
  readonly name: string;
  readonly type: ValueType;
  readonly form?: ArrowForm | undefined;
}

export function requiredField(name: string, type: ValueType): ArrowField {
  return { name, type, form: { name, nullable: false } };
}

/** The same values, declared so that a null takes no room. In a list of fixed size, a null takes as much as a value. */
export function withoutFixedSizes(type: ValueType): ValueType {
  if (type.kind === "list") return { kind: "list", of: withoutFixedSizes(type.of) };
  if (type.kind !== "struct") return type;
  return { ...type, fields: type.fields.map((field) => ({ name: field.name, type: withoutFixedSizes(field.type) })) };
}

/** Lance's own keys mark a primary key or an encoding. They would be wrong where the column is nested and may be null. */
export function withoutLanceKeys(form: ArrowForm): ArrowForm {
  const metadata = form.metadata?.filter(([key]) => !/^lance[-:]/.test(key));
  return { ...form, metadata, children: form.children?.map(withoutLanceKeys) };
}
