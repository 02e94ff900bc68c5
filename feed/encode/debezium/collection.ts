/** One type as a Debezium "data collection": the keys and rows of its changes. */
import type { ShownType } from "../../blocks.js";
import { item } from "../../item.js";
import type { Change, Row } from "../../source.js";
import { type JsonBytes, Literal } from "../../values/json-bytes.js";
import { STRING, type ValueType } from "../../values/value-type.js";
import { OutOfRange, type RecordField, recordLayout, refusedValue, type Side } from "../record-layout.js";
import { type ConnectField, type ConnectType, memberLeads, structSchema, writeCell } from "./connect-types.js";
import { type Frame, frameOf, SOURCE, struct, TRANSACTION_BLOCK } from "./schemas.js";

export const ROUTE_MEMBER = "__dbz__physicalTableIdentifier";

export interface CollectionOptions {
  readonly prefix: string;
  readonly schemas: boolean;
  /** All types share a topic, so a key must name its own. */
  readonly routed: boolean;
  /** A change may go without its images. */
  readonly truncates: boolean;
}

/** A member of a key or a row: one of the row's columns, a fixed text, or else the entity's id. */
interface Member extends ConnectField {
  readonly index?: number;
  readonly text?: string;
}

/** The members of an object, with the text around them. */
interface Members {
  readonly members: readonly Member[];
  readonly leads: readonly Literal[];
}

const NO_IMAGE = new Literal("null");

export class Collection {
  /** The text before and after a value's payload. */
  readonly valueFrame: Frame;
  private readonly keyFrame: readonly [Literal, Literal];
  private readonly rows: Readonly<Record<Side, Members>>;
  private readonly keys: Readonly<Record<Side, Members>>;

  constructor(
    private readonly type: ShownType,
    { prefix, schemas, routed, truncates }: CollectionOptions,
    typeOf: (type: ValueType) => ConnectType,
  ) {
    const name = `${prefix}.${type.kind}.${type.name}`;
    const member = ({ name: field, type: of, required, index }: RecordField): Member => ({
      ...typeOf(of),
      name: field,
      optional: required !== true,
      index,
    });
    const route = routed ? [{ ...member({ name: ROUTE_MEMBER, type: STRING, required: true }), text: name }] : [];
    const withLeads = (members: Member[]): Members => ({ members, leads: memberLeads(members) });
    const [before, after] = [recordLayout(type, "before"), recordLayout(type, "after")];
    this.rows = { before: withLeads(before.row.map(member)), after: withLeads(after.row.map(member)) };
    this.keys = {
      before: withLeads([...before.key.map(member), ...route]),
      after: withLeads([...after.key.map(member), ...route]),
    };

    const envelope = struct(`${name}.Envelope`, {
      "before?": { ...structSchema(this.rows.before.members), name: `${name}.Value` },
      "after?": { ...structSchema(this.rows.after.members), name: `${name}.Value` },
      source: SOURCE,
      "transaction?": TRANSACTION_BLOCK,
      op: "string",
      "ts_ms?": "int64",
      "ts_us?": "int64",
      "ts_ns?": "int64",
      ...(truncates && { "truncated?": "boolean" }),
    });
    this.valueFrame = frameOf({ ...envelope, version: 2 }, schemas);
    const key = { ...structSchema(this.keys.after.members), optional: false, name: `${name}.Key` };
    const [opening, closing] = frameOf(key, schemas);
    this.keyFrame = [new Literal(opening), new Literal(closing)];
  }

  writeKey(out: JsonBytes, { id, before, after }: Change): void {
    out.literal(this.keyFrame[0]);
    this.write(out, this.keys[after === undefined ? "before" : "after"], id, after ?? before);
    out.literal(this.keyFrame[1]);
  }

  writeRow(out: JsonBytes, side: Side, change: Change): void {
    this.write(out, this.rows[side], change.id, change[side]);
  }

  private write(out: JsonBytes, { members, leads }: Members, id: string, row: Row | undefined): void {
    if (row === undefined) {
      out.literal(NO_IMAGE);
      return;
    }
    let position = 0;
    try {
      for (const member of members) {
        out.literal(item(leads, position));
        if (member.index === undefined) out.string(member.text ?? id);
        else writeCell(out, member, item(row.columns, member.index), row.at);
        position++;
      }
    } catch (error) {
      if (!(error instanceof OutOfRange)) throw error;
      throw refusedValue(this.type, item(members, position).name, id, "Debezium's envelope", error);
    }
    out.literal(item(leads, position));
  }
}
