/** The columns of a stored segment. */
import type { StoredField } from "../../../connectors/lance/datasets.js";
import { memo } from "../../../feed/memo.js";
import { BYTE, STRING } from "../../../feed/values/value-type.js";
import type { GraphType } from "../schema/catalog.js";
import type { SegmentShape } from "./records.js";

export const ID: StoredField = { name: "id", type: STRING };
/** The sum of the two flags below. A segment without this column holds only inserts. */
export const OP: StoredField = { name: "op", type: BYTE };
export const HAS_BEFORE = 1;
export const HAS_AFTER = 2;

export const afterFields = memo((type: GraphType): readonly StoredField[] =>
  type.fields.map((field) => ({
    name: field.column,
    type: field.type,
    repeatsKey: field.type.kind === "string" && type.keyFields?.length === 1 && type.keyFields[0] === field,
  })),
);

export const beforeFields = memo((type: GraphType): readonly StoredField[] =>
  type.fields.map((field) => ({ name: `b_${field.column}`, type: field.type })),
);

const shapesOf = memo((type: GraphType): Record<SegmentShape, readonly StoredField[]> => {
  const rows = [ID, ...afterFields(type), ...type.uniqueKeys.map((key) => ({ name: key.column, type: STRING }))];
  return { rows, delta: [...rows, OP], changes: [...rows, OP, ...beforeFields(type)] };
});

export function segmentFields(type: GraphType, shape: SegmentShape): readonly StoredField[] {
  return shapesOf(type)[shape];
}

/** The columns that constraints look rows up by, besides the id. */
export function indexedColumns(type: GraphType): string[] {
  return [...type.endpoints.map(({ field }) => field.column), ...type.uniqueKeys.map((key) => key.column)];
}

/** The columns of one type's rows that another version of it does not have. */
export function columnsLost(from: GraphType, to: GraphType): string[] {
  if (from === to) return [];
  const kept = new Set(to.fields.map(({ column }) => column));
  return from.fields.map(({ column }) => column).filter((column) => !kept.has(column));
}
