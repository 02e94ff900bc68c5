/** One type as a Debezium "data collection": the keys and rows of its changes. */
import { GraphfeedError, quote } from "../../errors.js";
import { memberOf } from "../../values/cell-reader.js";
import type { Json } from "../../values/json-reader.js";
import { STRING } from "../../values/value-type.js";
import type { ImageField, ImageTypes } from "../image-types.js";
import {
  type ConnectField,
  connectType,
  type Decimals,
  memberText,
  OutOfRange,
  structSchema,
} from "./connect-types.js";
import { framing, SOURCE, struct, TRANSACTION_BLOCK } from "./schemas.js";

export interface CollectionOptions {
  readonly prefix: string;
  readonly schemas: boolean;
  readonly decimals: Decimals;
  /** All types share a topic, so a key must name its own. */
  readonly routed: boolean;
  /** A change may go without its images. */
  readonly truncates: boolean;
}

interface Column extends ConnectField {
  readonly read: (image: Json, id: string) => Json;
}

export class Collection {
  readonly frameValue: (payload: string) => string;
  private readonly frameKey: (payload: string) => string;
  private readonly columns: Readonly<Record<"key" | "before" | "after", readonly Column[]>>;

  constructor(
    readonly types: ImageTypes,
    { prefix, schemas, decimals, routed, truncates }: CollectionOptions,
  ) {
    const name = `${prefix}.${types.kind}.${types.name}`;
    const text = (field: string, read: Column["read"]): Column => ({
      ...connectType(STRING, decimals),
      name: field,
      optional: false,
      read,
    });
    const property = ({ name: field, type, required }: ImageField): Column => ({
      ...connectType(type, decimals),
      name: field,
      optional: required !== true,
      read: (image) => memberOf(memberOf(image, "properties"), field),
    });
    let idName = "id";
    while ([...types.before, ...types.after].some((field) => field.name === idName)) idName = `_${idName}`;
    const id = types.key === undefined ? [text(idName, (_image, entity) => entity)] : [];
    const ends = (types.kind === "edge" ? ["from", "to"] : []).map((end) =>
      text(end, (image) => memberOf(memberOf(image, "endpoints"), end)),
    );
    const keyed = (types.key ?? []).flatMap((part) => types.after.filter((field) => field.name === part));
    const route = routed ? [text("__dbz__physicalTableIdentifier", () => name)] : [];
    const { key, before, after } = (this.columns = {
      key: [...id, ...keyed.map((field) => property({ ...field, required: true })), ...route],
      before: [...id, ...ends, ...types.before.map(property)],
      after: [...id, ...ends, ...types.after.map(property)],
    });

    const envelope = struct(`${name}.Envelope`, {
      "before?": { ...structSchema(before), name: `${name}.Value` },
      "after?": { ...structSchema(after), name: `${name}.Value` },
      source: SOURCE,
      "transaction?": TRANSACTION_BLOCK,
      op: "string",
      "ts_ms?": "int64",
      "ts_us?": "int64",
      "ts_ns?": "int64",
      ...(truncates && { "truncated?": "boolean" }),
    });
    this.frameValue = framing({ ...envelope, version: 2 }, schemas);
    this.frameKey = framing({ ...structSchema(key), optional: false, name: `${name}.Key` }, schemas);
  }

  key(change: Json, id: string): string {
    return this.frameKey(this.text("key", memberOf(change, "after") ?? memberOf(change, "before"), id));
  }

  row(side: "before" | "after", change: Json, id: string): string {
    const image = memberOf(change, side);
    return image === null ? "null" : this.text(side, image, id);
  }

  private text(part: keyof Collection["columns"], image: Json, id: string): string {
    const columns = this.columns[part];
    const members = columns.map((column) => {
      try {
        return memberText(column, column.read(image, id));
      } catch (error) {
        throw error instanceof OutOfRange ? this.refusal(column.name, id, error) : error;
      }
    });
    return `{${members.join(",")}}`;
  }

  private refusal(column: string, id: string, { message }: OutOfRange): GraphfeedError {
    const { kind, name } = this.types;
    return new GraphfeedError(
      "conflict",
      `column ${quote(column)} of ${kind} ${name} ${quote(id)} cannot be sent in Debezium's envelope: ${message}. ` +
        `Correct the value or exclude ${quote(`${name}.${column}`)}, and then send a new snapshot with graphfeed sink snapshot`,
      { reason: "value_out_of_range" },
    );
  }
}
