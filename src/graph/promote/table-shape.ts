/** A type's rows as the columns of its promoted table. */
import { type ArrowField, requiredField } from "../../../feed/arrow/field.js";
import { ArrowWriter } from "../../../feed/arrow/writer.js";
import { gatherRows } from "../../../feed/changes/gather-rows.js";
import type { Row } from "../../../feed/source.js";
import { columnOfValues } from "../../../feed/values/column-builder.js";
import { STRING } from "../../../feed/values/value-type.js";
import type { Field, GraphType } from "../schema/catalog.js";

export class TableShape {
  /** The id's, then the endpoints', then the properties'. */
  readonly columns: readonly (ArrowField & { readonly field?: Field })[];
  readonly idColumn: string;

  constructor({ fields, keyFields, properties, endpoints }: GraphType) {
    const own = fields.slice(0, properties.length);
    // No property's name starts with "_".
    const free = (name: string): string => (own.some((field) => field.name === name) ? `_${name}` : name);
    const [only, ...more] = keyFields ?? [];
    const idIsProperty = only?.name === "id" && more.length === 0 && only.type.kind === "string";
    this.idColumn = idIsProperty ? "id" : free("id");
    this.columns = [
      ...(idIsProperty ? [] : [requiredField(this.idColumn, STRING)]),
      ...endpoints.map(({ field }) => ({ name: free(field.column), type: STRING, field })),
      ...own.map((field) => ({ name: field.name, type: field.type, field })),
    ];
  }

  /** The rows as an Arrow file. */
  file(rows: readonly Row[]): Buffer {
    const writer = new ArrowWriter("file", this.columns);
    const pieces = rows.length === 0 ? [writer.emptyBatch()] : [];
    const fields = this.columns.flatMap(({ field }) => field ?? []);
    for (let start = 0; start < rows.length; start += writer.batchRows) {
      const part = rows.slice(start, start + writer.batchRows);
      const ids =
        fields.length < this.columns.length
          ? [
              columnOfValues(
                STRING,
                part.map(({ id }) => id),
              ),
            ]
          : [];
      pieces.push(writer.batch([...ids, ...gatherRows(part, fields)]));
    }
    return Buffer.concat([...pieces.flat(), ...writer.end()]);
  }
}

/** Whether one table can hold the rows of both in turn. */
export function sameShape(a: GraphType, b: GraphType): boolean {
  const text = (type: GraphType): string =>
    JSON.stringify(new TableShape(type).columns.map(({ name, field }) => [name, field?.column]));
  return a.key === b.key && text(a) === text(b);
}
