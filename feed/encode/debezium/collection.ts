/** One type as a Debezium "data collection": the keys and rows of its changes. */
import { fieldsOf, type ShownField, type ShownImage, type ShownType } from "../../blocks.js";
import { GraphfeedError, quote } from "../../errors.js";
import { item } from "../../item.js";
import type { Change, Row } from "../../source.js";
import { JsonBytes, Literal } from "../../values/json-bytes.js";
import { STRING } from "../../values/value-type.js";
import { visibleKey } from "../image-types.js";
import {
  type ConnectField,
  connectType,
  type Decimals,
  memberLeads,
  OutOfRange,
  structSchema,
  writeCell,
} from "./connect-types.js";
import { type Frame, frameOf, SOURCE, struct, TRANSACTION_BLOCK } from "./schemas.js";

export interface CollectionOptions {
  readonly prefix: string;
  readonly schemas: boolean;
  readonly decimals: Decimals;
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
  private readonly rows: Readonly<Record<"before" | "after", Members>>;
  private readonly keys: Readonly<Record<"before" | "after", Members>>;

  constructor(
    private readonly type: ShownType,
    { prefix, schemas, decimals, routed, truncates }: CollectionOptions,
  ) {
    const name = `${prefix}.${type.kind}.${type.name}`;
    const member = ({
      name: field,
      type: of,
      required,
      index,
    }: Omit<ShownField, "index"> & { index?: number }): Member => ({
      ...connectType(of, decimals),
      name: field,
      optional: required !== true,
      index,
    });
    const properties = [...type.before.properties, ...type.after.properties];
    let idName = "id";
    while (properties.some((field) => field.name === idName)) idName = `_${idName}`;
    const keyNames = visibleKey(type);
    const id = keyNames === undefined ? [member({ name: idName, type: STRING, required: true })] : [];
    const route = routed
      ? [{ ...member({ name: "__dbz__physicalTableIdentifier", type: STRING, required: true }), text: name }]
      : [];
    const withLeads = (members: Member[]): Members => ({ members, leads: memberLeads(members) });
    const rowOf = (image: ShownImage): Members => withLeads([...id, ...fieldsOf(image).map(member)]);
    const keyOf = (image: ShownImage): Members => {
      const keyed = (keyNames ?? []).flatMap((part) => image.properties.filter((field) => field.name === part));
      return withLeads([...id, ...keyed.map((field) => member({ ...field, required: true })), ...route]);
    };
    this.rows = { before: rowOf(type.before), after: rowOf(type.after) };
    this.keys = { before: keyOf(type.before), after: keyOf(type.after) };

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

  writeRow(out: JsonBytes, side: "before" | "after", change: Change): void {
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
      throw error instanceof OutOfRange ? this.refusal(item(members, position).name, id, error) : error;
    }
    out.literal(item(leads, position));
  }

  private refusal(column: string, id: string, { message }: OutOfRange): GraphfeedError {
    const { kind, name } = this.type;
    return new GraphfeedError(
      "conflict",
      `column ${quote(column)} of ${kind} ${name} ${quote(id)} cannot be sent in Debezium's envelope: ${message}. ` +
        `Correct the value or exclude ${quote(`${name}.${column}`)}, and then send a new snapshot with graphfeed sink snapshot`,
      { reason: "value_out_of_range" },
    );
  }
}
