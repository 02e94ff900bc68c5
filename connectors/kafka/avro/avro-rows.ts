/** One type's key and row as Avro records. */
import type { ShownType, TypedBlock } from "../../../feed/blocks.js";
import { OutOfRange, type RecordField, recordLayout, refusedValue } from "../../../feed/encode/record-layout.js";
import { item } from "../../../feed/item.js";
import type { Change, Row } from "../../../feed/source.js";
import { sameType } from "../../../feed/values/value-type.js";
import { avroField, avroName, type AvroSchema, type AvroType, avroType, cellOf } from "./avro-types.js";

interface Member extends AvroType {
  readonly field: RecordField;
  readonly name: string;
  /** Its column among a row's. It is undefined for the id, and null where the row has no such column. */
  readonly index: number | null | undefined;
}

export type RecordOf = (change: Change) => object | null;

export class AvroRows {
  /** Records are named after their topic, so that a subject's versions have the same names. */
  readonly namespace: string;
  readonly keySchema: AvroSchema;
  readonly rowSchema: AvroSchema;
  private readonly members: Readonly<Record<"key" | "row", readonly Member[]>>;

  constructor(
    private readonly type: ShownType,
    topic: string,
    isoTimes: boolean,
  ) {
    const namespace = (this.namespace = topic.split(".").map(avroName).join("."));
    const member = (field: RecordField): Member => {
      const name = avroName(field.name);
      return { ...avroType(field.type, `${namespace}.${name}`, isoTimes), field, name, index: field.index };
    };
    const { key, row } = recordLayout(type, "after");
    this.members = { key: key.map(member), row: row.map(member) };
    const record = (name: string, members: readonly Member[]): AvroSchema => ({
      ...{ type: "record", name, namespace },
      fields: members.map(({ field, schema }) =>
        avroField(field.name, schema, !key.some((part) => part.name === field.name)),
      ),
    });
    [this.keySchema, this.rowSchema] = [record("Key", this.members.key), record("Value", this.members.row)];
  }

  /** A schema has one shape, so in a commit that changes the properties, `before` gets that of `after`. */
  recordsIn({ schema }: TypedBlock): Record<"key" | "before" | "after", RecordOf> {
    const { type, members } = this;
    const steps = schema.find((stepped) => stepped.type.id === type.id)?.steps ?? [];
    const renamed = new Map(
      steps.flatMap((step) => (step.kind === "rename_property" ? [[step.to, step.from] as const] : [])),
    );
    const added = steps.flatMap((step) => (step.kind === "add_property" ? step.property_name : []));
    const earlier = recordLayout(type, "before").row;
    const formerly = (member: Member): Member => {
      const { name, type: of } = member.field;
      const was = earlier.find((field) => field.name === (renamed.get(name) ?? name) && sameType(field.type, of));
      const isNew = was === undefined || (added.includes(name) && [...renamed.values()].includes(name));
      return member.index === undefined ? member : { ...member, index: isNew ? null : was.index };
    };
    const [oldKey, oldRow] = [members.key.map(formerly), members.row.map(formerly)];
    return {
      key: ({ id, before, after }) => this.record(after ? members.key : oldKey, id, after ?? before),
      before: ({ id, before }) => this.record(oldRow, id, before),
      after: ({ id, after }) => this.record(members.row, id, after),
    };
  }

  private record(members: readonly Member[], id: string, row: Row | undefined): object | null {
    if (row === undefined) return null;
    const record: Record<string, unknown> = {};
    for (const member of members) {
      const { name, index } = member;
      try {
        record[name] =
          index === undefined ? id : index === null ? null : cellOf(member, item(row.columns, index), row.at);
      } catch (error) {
        throw error instanceof OutOfRange ? refusedValue(this.type, member.field.name, id, "Avro", error) : error;
      }
    }
    return record;
  }
}
