/** The two forms that a page can hold its changes in. */
import { fieldsOf, type ShownChange, type ShownField, type ShownType, stepsOf, type TypedBlock } from "../blocks.js";
import { copyRows } from "../changes/gather-rows.js";
import { changeJsonOf } from "../encode/change-json.js";
import { imageTypes } from "../encode/image-types.js";
import { item } from "../item.js";
import { memo } from "../memo.js";
import type { Row } from "../source.js";
import { bytesOf, type Column, isNull, rangeBytes } from "../values/column.js";
import type { Block } from "../wire.js";
import type { ChangePacker, PageFormat } from "./page-packer.js";

/** Each change is encoded as the page is filled, because the HTTP API limits a page by the size of its JSON. */
export const JSON_PAGES: PageFormat<string> = { packerOf: changeJsonOf };

export const TYPED_PAGES: PageFormat<ShownChange> = { packerOf: (type) => new TypedPacker(type) };

/** Counted for each cell besides its value, so that the text that an encoder makes of a page is bounded too. */
const CELL_BYTES = 8;
/** With this many changes from one batch, a page may keep this much more than their rows in memory. */
const [MANY_CHANGES, SPARE_BYTES] = [256, 1 << 20];

const fieldsIn = memo(fieldsOf);

class TypedPacker implements ChangePacker<ShownChange> {
  bytes = 0;
  private total = 0;
  private readonly before: RowSizes;
  private readonly after: RowSizes;

  constructor(type: ShownType) {
    [this.before, this.after] = [new RowSizes(fieldsIn(type.before)), new RowSizes(fieldsIn(type.after))];
  }

  pack(change: ShownChange): ShownChange {
    this.bytes = change.id.length + this.before.of(change.before) + this.after.of(change.after);
    this.total += this.bytes;
    return change;
  }

  /** A row keeps all the columns of its batch alive, so a few rows out of many are copied. */
  keep(changes: ShownChange[]): ShownChange[] {
    let kept = 0;
    for (const columns of batchesOf(changes)) columns?.forEach((column) => (kept += bytesOf(column)));
    const spare = changes.length < MANY_CHANGES ? 1024 * changes.length : SPARE_BYTES;
    if (kept <= 2 * this.total + spare) return changes;
    const before = copyRows(
      changes.map((change) => change.before),
      this.before.fields,
    );
    const after = copyRows(
      changes.map((change) => change.after),
      this.after.fields,
    );
    return changes.map(({ id, changed }, at) => ({ id, before: before[at], after: after[at], changed }));
  }
}

function batchesOf(changes: readonly ShownChange[]): Set<Row["columns"] | undefined> {
  const batches = new Set<Row["columns"] | undefined>();
  let [lastBefore, lastAfter]: (Row["columns"] | undefined)[] = [];
  for (const { before, after } of changes) {
    if (before !== undefined && before.columns !== lastBefore) batches.add((lastBefore = before.columns));
    if (after !== undefined && after.columns !== lastAfter) batches.add((lastAfter = after.columns));
  }
  return batches;
}

/** What rows count towards a page's size. The cells of a fixed width are added up once for each batch. */
class RowSizes {
  private columns: Row["columns"] | undefined;
  private fixed = 0;
  private varying: Column[] = [];

  constructor(readonly fields: readonly ShownField[]) {}

  of(row: Row | undefined): number {
    if (row === undefined) return 0;
    if (row.columns !== this.columns) this.turnTo(row.columns);
    const { at } = row;
    let bytes = this.fixed;
    for (const column of this.varying) {
      // Where a column has one value and nulls, Lance puts that value under each null too.
      if (isNull(column, at)) continue;
      const { offsets, children } = column;
      bytes += children.length === 0 ? 4 + (offsets[at + 1] ?? 0) - (offsets[at] ?? 0) : rangeBytes(column, at, at + 1);
    }
    return bytes;
  }

  private turnTo(columns: Row["columns"]): void {
    this.columns = columns;
    this.fixed = 0;
    this.varying = [];
    for (const { index } of this.fields) {
      const column = item(columns, index);
      this.fixed += CELL_BYTES + column.width;
      if (column.width === 0) this.varying.push(column);
    }
  }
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
