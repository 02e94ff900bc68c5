import { samePair } from "../changes/net.js";
import { item } from "../item.js";
import { memo } from "../memo.js";
import type { Change, EntityType, Interval, Property, Row } from "../source.js";
import type { CellStyle } from "../values/cell-json.js";
import { isNull } from "../values/column.js";
import { JsonBytes, Literal } from "../values/json-bytes.js";
import type { Filter } from "../view/filter.js";

/** A column of a row, and the text that leads up to its value. */
interface Member {
  readonly index: number;
  readonly lead: Literal;
}

/** The fixed text of one type's changes and records. */
interface Wording {
  readonly change: Literal;
  readonly record: Literal;
  /** For each property, with and without a comma before it. */
  readonly keys: readonly (readonly [first: Literal, later: Literal])[];
}

const [INSERT, UPDATE, DELETE] = [opening("insert"), opening("update"), opening("delete")];
const [BEFORE, AFTER] = [new Literal(',"before":{"properties":{'), new Literal(',"after":{"properties":{')];
const [ENDPOINTS, FROM, TO] = [new Literal('},"endpoints":{"from":'), new Literal(',"from":'), new Literal(',"to":')];
const [IMAGE, DATA] = [new Literal('{"properties":{'), new Literal(',"data":{')];
const [END, IMAGE_END, RECORD_END] = [new Literal("}"), new Literal("}}"), new Literal("}}\n")];

/** Each call below starts it anew and takes its text before it returns, so one serves them all. */
const out = new JsonBytes();

/** Making it costs more than writing a small commit. */
const wordingOf = memo(({ kind, id, name, properties }: EntityType): Wording => ({
  change: new Literal(`{"kind":"${kind}","type":${JSON.stringify({ id, name })},"id":`),
  record: new Literal(`{"${kind === "node" ? "type" : "edge"}":${JSON.stringify(name)},"id":`),
  keys: properties
    .map((property) => `${JSON.stringify(property.name)}:`)
    .map((key) => [new Literal(key), new Literal(`,${key}`)]),
}));

function opening(op: string): Literal {
  return new Literal(`,"op":"${op}"`);
}

/** Writes one interval's changes. Each image follows its own side's schema. */
export class ChangeJson {
  /** The size in UTF-8 of the last change. */
  bytes = 0;
  private readonly start: Literal;
  private readonly before: ImageJson;
  private readonly after: ImageJson;

  constructor(
    readonly interval: Interval,
    private readonly filter: Filter,
  ) {
    const { type, from, hidden } = interval;
    this.start = wordingOf(type).change;
    this.after = new ImageJson(type, hidden, filter.style);
    this.before =
      from === undefined || from.type === type ? this.after : new ImageJson(from.type, hidden, filter.style);
  }

  change({ id, before, after }: Change): string {
    out.length = 0;
    out.literal(this.start);
    out.string(id);
    out.literal(before === undefined ? INSERT : after === undefined ? DELETE : UPDATE);
    if (before && after && this.filter.listsChanged)
      out.json(`,"changed":${JSON.stringify(this.changed(before, after))}`);
    if (before) this.before.write(BEFORE, before);
    if (after) this.after.write(AFTER, after);
    out.literal(END);
    this.bytes = out.length;
    return out.take();
  }

  private changed(before: Row, after: Row): string[] {
    const { pairs, type } = this.interval;
    return pairs.flatMap((pair) => (samePair(pair, before, after) ? [] : (type.properties[pair.to]?.name ?? [])));
  }
}

/** Writes one type's rows. */
export class ImageJson {
  private readonly wording: Wording;
  private readonly shown: Member[] = [];

  constructor(
    private readonly type: EntityType,
    hidden: ReadonlySet<Property>,
    private readonly style: CellStyle,
  ) {
    this.wording = wordingOf(type);
    type.properties.forEach((property, index) => {
      if (!hidden.has(property))
        this.shown.push({ index, lead: item(this.wording.keys, index)[this.shown.length === 0 ? 0 : 1] });
    });
  }

  /** Lines of an export, in pieces of about `bytes`, each with its last id. Unlike images, they leave nulls out. */
  *records(rows: readonly Row[], bytes: number): Generator<[lines: string, lastId: string]> {
    for (let next = 0; next < rows.length;) {
      out.length = 0;
      while (next < rows.length && out.length < bytes) this.record(item(rows, next++));
      yield [out.take(), item(rows, next - 1).id];
    }
  }

  image(row: Row): string {
    out.length = 0;
    this.write(IMAGE, row);
    return out.take();
  }

  write(start: Literal, row: Row): void {
    const { columns, at } = row;
    out.literal(start);
    for (const { index, lead } of this.shown) {
      out.literal(lead);
      out.cell(item(columns, index), at, this.style);
    }
    if (this.type.kind === "edge") this.endpoints(ENDPOINTS, row);
    out.literal(IMAGE_END);
  }

  private record(row: Row): void {
    out.literal(this.wording.record);
    out.string(row.id);
    if (this.type.kind === "edge") this.endpoints(FROM, row);
    out.literal(DATA);
    const start = out.length;
    for (const { index } of this.shown) {
      const column = item(row.columns, index);
      if (isNull(column, row.at)) continue;
      out.literal(item(this.wording.keys, index)[out.length === start ? 0 : 1]);
      out.cell(column, row.at, this.style);
    }
    out.literal(RECORD_END);
  }

  private endpoints(start: Literal, { columns, at }: Row): void {
    const first = this.type.properties.length;
    out.literal(start);
    out.cell(item(columns, first), at);
    out.literal(TO);
    out.cell(item(columns, first + 1), at);
  }
}
