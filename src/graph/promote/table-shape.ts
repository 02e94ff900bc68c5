/** A type's rows as the columns of its promoted table. */
import { item } from "../../../feed/item.js";
import type { Row } from "../../../feed/source.js";
import type { ArrowColumn } from "../../../feed/values/arrow-file.js";
import { cellJson } from "../../../feed/values/cell-json.js";
import { type Json, readJson } from "../../../feed/values/json-reader.js";
import { STRING } from "../../../feed/values/value-type.js";
import type { Field, GraphType } from "../schema/catalog.js";

export class TableShape {
  /** The id's, then the endpoints', then the properties'. */
  readonly columns: readonly (ArrowColumn & { readonly field?: Field })[];
  readonly idColumn: string;

  constructor({ fields, keyFields, properties, endpoints }: GraphType) {
    const own = fields.slice(0, properties.length);
    // No property's name starts with "_".
    const free = (name: string): string => (own.some((field) => field.name === name) ? `_${name}` : name);
    const [only, ...more] = keyFields ?? [];
    const idIsProperty = only?.name === "id" && more.length === 0 && only.type.kind === "string";
    this.idColumn = idIsProperty ? "id" : free("id");
    this.columns = [
      ...(idIsProperty ? [] : [{ name: this.idColumn, type: STRING, required: true }]),
      ...endpoints.map(({ field }) => ({ name: free(field.column), type: STRING, field })),
      ...own.map((field) => ({ name: field.name, type: field.type, field })),
    ];
  }

  cells({ id, columns, at }: Row): Json[] {
    return this.columns.map(({ field }) =>
      field === undefined ? id : readJson(cellJson(item(columns, field.index), at)),
    );
  }
}

/** Whether one table can hold the rows of both in turn. */
export function sameShape(a: GraphType, b: GraphType): boolean {
  const text = (type: GraphType): string =>
    JSON.stringify(new TableShape(type).columns.map(({ name, field }) => [name, field?.column]));
  return a.key === b.key && text(a) === text(b);
}

export function tableName({ kind, name }: Pick<GraphType, "kind" | "name">): string {
  return `${kind}.${name}`;
}

export function tableKey(name: string): string {
  return `tables/${name}.lance`;
}
