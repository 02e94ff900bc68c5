import { item } from "../item.js";
import type { Change, EntityType, Interval, Property, Row } from "../source.js";
import { cellJson, type CellStyle } from "../values/cell-json.js";
import { isNull } from "../values/column.js";
import type { Filter } from "./filter.js";
import { opOf, samePair } from "./net.js";

/** Writes one interval's changes. Each image follows its own side's schema. */
export class ChangeJson {
  private readonly start: string;
  private readonly before: ImageJson;
  private readonly after: ImageJson;

  constructor(
    readonly interval: Interval,
    private readonly filter: Filter,
  ) {
    const { type, from, hidden } = interval;
    this.start = `{"kind":"${type.kind}","type":${JSON.stringify({ id: type.id, name: type.name })},"id":`;
    this.after = new ImageJson(type, hidden, filter.style);
    this.before =
      from === undefined || from.type === type ? this.after : new ImageJson(from.type, hidden, filter.style);
  }

  change(change: Change): string {
    const { id, before, after } = change;
    let json = `${this.start}${JSON.stringify(id)},"op":"${opOf(change)}"`;
    if (before && after && this.filter.listsChanged)
      json += `,"changed":${JSON.stringify(this.changed(before, after))}`;
    if (before) json += `,"before":${this.before.image(before)}`;
    if (after) json += `,"after":${this.after.image(after)}`;
    return `${json}}`;
  }

  private changed(before: Row, after: Row): string[] {
    const { pairs, type } = this.interval;
    return pairs.flatMap((pair) => (samePair(pair, before, after) ? [] : (type.properties[pair.to]?.name ?? [])));
  }
}

/** Writes one type's rows. */
export class ImageJson {
  private readonly shown: readonly { readonly index: number; readonly key: string }[];
  private readonly recordStart: string;

  constructor(
    private readonly type: EntityType,
    hidden: ReadonlySet<Property>,
    private readonly style: CellStyle,
  ) {
    this.shown = type.properties.flatMap((property, index) =>
      hidden.has(property) ? [] : { index, key: `${JSON.stringify(property.name)}:` },
    );
    this.recordStart = `{"${type.kind === "node" ? "type" : "edge"}":${JSON.stringify(type.name)},"id":`;
  }

  /** A line of an export. Unlike an image, it leaves nulls out. */
  record(row: Row): string {
    const endpoints = this.type.kind === "edge" ? `,${this.endpoints(row)}` : "";
    return `${this.recordStart}${JSON.stringify(row.id)}${endpoints},"data":{${this.properties(row, false)}}}`;
  }

  image(row: Row): string {
    const endpoints = this.type.kind === "edge" ? `,"endpoints":{${this.endpoints(row)}}` : "";
    return `{"properties":{${this.properties(row, true)}}${endpoints}}`;
  }

  private properties({ columns, at }: Row, withNulls: boolean): string {
    let json = "";
    for (const { index, key } of this.shown) {
      const column = item(columns, index);
      if (withNulls || !isNull(column, at)) json += (json === "" ? "" : ",") + key + cellJson(column, at, this.style);
    }
    return json;
  }

  private endpoints({ columns, at }: Row): string {
    const first = this.type.properties.length;
    return `"from":${cellJson(item(columns, first), at)},"to":${cellJson(item(columns, first + 1), at)}`;
  }
}
