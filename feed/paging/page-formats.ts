/** The two forms that a page can hold its changes in. */
import { fieldsOf, type ShownChange, type ShownField, type ShownType, stepsOf, type TypedBlock } from "../blocks.js";
import { copyRows } from "../changes/gather-rows.js";
import { changeJsonOf } from "../encode/change-json.js";
import { imageTypes } from "../encode/image-types.js";
import { item } from "../item.js";
import type { Row } from "../source.js";
import { bytesOf, isNull, rangeBytes } from "../values/column.js";
import type { Block } from "../wire.js";
import type { ChangePacker, PageFormat } from "./page-packer.js";

/** Each change is encoded as the page is filled, because the HTTP API limits a page by the size of its JSON. */
export const JSON_PAGES: PageFormat<string> = { packerOf: changeJsonOf };

export const TYPED_PAGES: PageFormat<ShownChange> = { packerOf: (type) => new TypedPacker(type) };

/** Counted for each cell besides its value, so that the text that an encoder makes of a page is bounded too. */
const CELL_BYTES = 8;
/** How much more than its own rows a page may keep in memory. */
const SPARE_BYTES = 256 << 10;

class TypedPacker implements ChangePacker<ShownChange> {
  bytes = 0;
  private total = 0;
  private readonly before: ShownField[];
  private readonly after: ShownField[];

  constructor(type: ShownType) {
    [this.before, this.after] = [fieldsOf(type.before), fieldsOf(type.after)];
  }

  pack(change: ShownChange): ShownChange {
    this.bytes = change.id.length + rowBytes(change.before, this.before) + rowBytes(change.after, this.after);
    this.total += this.bytes;
    return change;
  }

  /** A row keeps all the columns of its batch alive, so a few rows out of many are copied. */
  keep(changes: ShownChange[]): ShownChange[] {
    let kept = 0;
    for (const columns of batchesOf(changes)) columns?.forEach((column) => (kept += bytesOf(column)));
    if (kept <= 2 * this.total + Math.min(SPARE_BYTES, 1024 * changes.length)) return changes;
    const before = copyRows(
      changes.map((change) => change.before),
      this.before,
    );
    const after = copyRows(
      changes.map((change) => change.after),
      this.after,
    );
    return changes.map(({ id, changed }, at) => ({ id, before: before[at], after: after[at], changed }));
  }
}

function batchesOf(changes: readonly ShownChange[]): Set<Row["columns"] | undefined> {
  const batches = new Set<Row["columns"] | undefined>();
  for (const { before, after } of changes) batches.add(before?.columns).add(after?.columns);
  return batches;
}

function rowBytes(row: Row | undefined, fields: readonly ShownField[]): number {
  if (row === undefined) return 0;
  let bytes = 0;
  for (const { index } of fields) {
    const column = item(row.columns, index);
    // Where a column has one value and nulls, Lance puts that value under each null too.
    bytes += CELL_BYTES + (column.width === 0 && isNull(column, row.at) ? 0 : rangeBytes(column, row.at, row.at + 1));
  }
  return bytes;
}

/** A block as the HTTP API has it. Steps come once, so that joining pages cannot apply them twice. */
export function jsonBody(
  block: Pick<TypedBlock<string>, "schema" | "runs" | "continues">,
  listsTypes: boolean | undefined,
): Omit<Block, "cause"> {
  const { schema, runs, continues } = block;
  return {
    ...(schema.length > 0 && !continues && { schema: stepsOf(block) }),
    ...(listsTypes === true && { types: runs.map(({ type }) => imageTypes(type)) }),
    changes: runs.length === 1 ? item(runs, 0).changes : runs.flatMap(({ changes }) => changes),
  };
}
