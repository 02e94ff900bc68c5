/** Changes and rows in the JSON of the HTTP API. */
import type { ShownChange, ShownImage, ShownType } from "../blocks.js";
import { item } from "../item.js";
import { memo } from "../memo.js";
import type { ChangePacker } from "../paging/page-packer.js";
import type { Row } from "../source.js";
import { isNull } from "../values/column.js";
import { JsonBytes, Literal } from "../values/json-bytes.js";
import { JsonRows } from "../values/json-row.js";

/** A column of a row, and the text that leads up to its value, with and without a comma before it. */
interface Member {
  readonly index: number;
  readonly first: Literal;
  readonly later: Literal;
}

const [INSERT, UPDATE, DELETE] = [opening("insert"), opening("update"), opening("delete")];
const [BEFORE, AFTER] = [new Literal(',"before":{"properties":{'), new Literal(',"after":{"properties":{')];
const [ENDPOINTS, FROM, TO] = [new Literal('},"endpoints":{"from":'), new Literal(',"from":'), new Literal(',"to":')];
const [IMAGE, DATA] = [new Literal('{"properties":{'), new Literal(',"data":{')];
const [END, IMAGE_END, RECORD_END] = [new Literal("}"), new Literal("}}"), new Literal("}}\n")];

const MANY_ROWS = 64;

/** Each call that returns text starts it anew and takes the text before it returns, so one serves them all. */
const scratch = new JsonBytes();

/** Making these costs more than writing a small commit. */
const membersIn = memo(({ properties }: ShownImage): Member[] =>
  properties.map(({ name, index }) => {
    const key = `${JSON.stringify(name)}:`;
    return { index, first: new Literal(key), later: new Literal(`,${key}`) };
  }),
);

export const changeJsonOf = memo((type: ShownType) => new ChangeJson(type));

function opening(op: string): Literal {
  return new Literal(`,"op":"${op}"`);
}

/** Writes one type's changes. */
export class ChangeJson implements ChangePacker<string> {
  bytes = 0;
  private readonly start: Literal;
  private readonly before: ImageJson;
  private readonly after: ImageJson;

  constructor({ kind, id, name, before, after }: ShownType) {
    this.start = new Literal(`{"kind":"${kind}","type":${JSON.stringify({ id, name })},"id":`);
    [this.before, this.after] = [new ImageJson(before), new ImageJson(after)];
  }

  /** All but the closing brace, so that an event can add its own members. */
  writeMembers(out: JsonBytes, { id, before, after, changed }: ShownChange): void {
    out.literal(this.start);
    out.string(id);
    out.literal(before === undefined ? INSERT : after === undefined ? DELETE : UPDATE);
    if (changed !== undefined) out.json(`,"changed":${JSON.stringify(changed)}`);
    if (before) this.before.write(out, BEFORE, before);
    if (after) this.after.write(out, AFTER, after);
  }

  /** Changes from `start` on, each closed by `ending`, until `end` or until `out` is `full`. Returns where it stopped. */
  writeSome(
    out: JsonBytes,
    changes: readonly ShownChange[],
    start: number,
    end: number,
    ending: Literal,
    full: number,
  ): number {
    let index = start;
    for (; index < end && out.length < full; index++) {
      this.writeMembers(out, item(changes, index));
      out.literal(ending);
    }
    return index;
  }

  pack(change: ShownChange, ending = END): string {
    scratch.length = 0;
    this.writeMembers(scratch, change);
    scratch.literal(ending);
    this.bytes = scratch.length;
    return scratch.take();
  }
}

/** Writes one type's rows. */
export class ImageJson {
  private readonly members: readonly Member[];
  private lastColumns: Row["columns"] | undefined;
  private lastRows: JsonRows | undefined;
  private readonly prepared = memo(
    (columns: Row["columns"]) =>
      new JsonRows(
        this.members.map(({ index, first, later }, at) => ({
          lead: at === 0 ? first : later,
          column: item(columns, index),
        })),
      ),
  );

  constructor(private readonly shown: ShownImage) {
    this.members = membersIn(shown);
  }

  /** Lines of an export, in pieces of about `bytes`, each with its last id. Unlike images, they leave nulls out. */
  *records(
    { kind, name }: Pick<ShownType, "kind" | "name">,
    rows: readonly Row[],
    bytes: number,
  ): Generator<[lines: string, lastId: string]> {
    const start = new Literal(`{"${kind === "node" ? "type" : "edge"}":${JSON.stringify(name)},"id":`);
    for (let next = 0; next < rows.length;) {
      scratch.length = 0;
      while (next < rows.length && scratch.length < bytes) this.record(scratch, start, item(rows, next++));
      yield [scratch.take(), item(rows, next - 1).id];
    }
  }

  image(row: Row): string {
    scratch.length = 0;
    this.write(scratch, IMAGE, row);
    return scratch.take();
  }

  write(out: JsonBytes, start: Literal, row: Row): void {
    out.literal(start);
    const rows = row.columns === this.lastColumns ? this.lastRows : this.rowsOf(row.columns);
    if (rows !== undefined) rows.write(out, row.at);
    else {
      const opened = out.length;
      for (const { index, first, later } of this.members) {
        out.literal(out.length === opened ? first : later);
        out.cell(item(row.columns, index), row.at);
      }
    }
    this.endpoints(out, ENDPOINTS, row);
    out.literal(IMAGE_END);
  }

  /** Undefined for a batch that is too small to repay the preparation. */
  private rowsOf(columns: Row["columns"]): JsonRows | undefined {
    const [first] = this.members;
    if (first === undefined || item(columns, first.index).length < MANY_ROWS) return undefined;
    // This object lives as long as its type, and must not keep a batch alive.
    if (this.lastColumns === undefined) queueMicrotask(() => (this.lastColumns = this.lastRows = undefined));
    this.lastColumns = columns;
    return (this.lastRows = this.prepared(columns));
  }

  private record(out: JsonBytes, start: Literal, row: Row): void {
    out.literal(start);
    out.string(row.id);
    this.endpoints(out, FROM, row);
    out.literal(DATA);
    const opened = out.length;
    for (const { index, first, later } of this.members) {
      const column = item(row.columns, index);
      if (isNull(column, row.at)) continue;
      out.literal(out.length === opened ? first : later);
      out.cell(column, row.at);
    }
    out.literal(RECORD_END);
  }

  private endpoints(out: JsonBytes, start: Literal, { columns, at }: Row): void {
    const { endpoints } = this.shown;
    if (endpoints.length === 0) return;
    out.literal(start);
    out.cell(item(columns, item(endpoints, 0).index), at);
    out.literal(TO);
    out.cell(item(columns, item(endpoints, 1).index), at);
  }
}
