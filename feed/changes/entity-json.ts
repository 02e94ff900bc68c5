import { item } from "../item.js";
import type { Change, EntityType, Row } from "../source.js";
import { cellJson } from "../values/cell-json.js";
import { isNull } from "../values/column.js";
import { opOf } from "./net.js";

/** Writes one type's changes and export records. */
export class EntityJson {
  private static readonly known = new WeakMap<EntityType, EntityJson>();
  private readonly keys: readonly string[];
  private readonly changeStart: string;
  private readonly recordStart: string;

  static of(type: EntityType): EntityJson {
    const writer = this.known.get(type) ?? new EntityJson(type);
    this.known.set(type, writer);
    return writer;
  }

  private constructor(private readonly type: EntityType) {
    this.keys = type.properties.map((property) => `${JSON.stringify(property.name)}:`);
    this.changeStart = `{"kind":"${type.kind}","type":${JSON.stringify({ id: type.id, name: type.name })},"id":`;
    this.recordStart = `{"${type.kind === "node" ? "type" : "edge"}":${JSON.stringify(type.name)},"id":`;
  }

  change(change: Change): string {
    const before = change.before === undefined ? "" : `,"before":${this.image(change.before)}`;
    const after = change.after === undefined ? "" : `,"after":${this.image(change.after)}`;
    return `${this.changeStart}${JSON.stringify(change.id)},"op":"${opOf(change)}"${before}${after}}`;
  }

  /** A line of an export. Unlike an image, it leaves nulls out. */
  record(row: Row): string {
    const endpoints = this.type.kind === "edge" ? `,${this.endpoints(row)}` : "";
    return `${this.recordStart}${JSON.stringify(row.id)}${endpoints},"data":{${this.properties(row, false)}}}`;
  }

  private image(row: Row): string {
    const endpoints = this.type.kind === "edge" ? `,"endpoints":{${this.endpoints(row)}}` : "";
    return `{"properties":{${this.properties(row, true)}}${endpoints}}`;
  }

  private properties({ columns, at }: Row, withNulls: boolean): string {
    let json = "";
    for (let index = 0; index < this.keys.length; index++) {
      const column = item(columns, index);
      if (withNulls || !isNull(column, at))
        json += (json === "" ? "" : ",") + item(this.keys, index) + cellJson(column, at);
    }
    return json;
  }

  private endpoints({ columns, at }: Row): string {
    const first = this.keys.length;
    return `"from":${cellJson(item(columns, first), at)},"to":${cellJson(item(columns, first + 1), at)}`;
  }
}
