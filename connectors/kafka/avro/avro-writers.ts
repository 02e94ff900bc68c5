/** Debezium's envelope and flat rows in Avro. An image's shape is its schema's id, and its text has the row's bytes. */
import type { ShownType } from "../../../feed/blocks.js";
import type { Details, EnvelopeWriter } from "../../../feed/encode/debezium/envelope-writer.js";
import { MARKER_SCHEMAS, SOURCE, TRANSACTION_BLOCK } from "../../../feed/encode/debezium/schemas.js";
import type { RowWriter } from "../../../feed/encode/flat-rows.js";
import { memo } from "../../../feed/memo.js";
import { idOfMembers, type Image, type RecordReader, UNREADABLE } from "../../../feed/replay/record-format.js";
import type { Names } from "../names.js";
import { compile, type CompiledType, decode, fieldsOf, FRAME_BYTES, RecordBytes, schemaIdOf } from "./avro-codec.js";
import { AvroRows } from "./avro-rows.js";
import { avroField, avroName, avroOfConnect, type AvroSchema } from "./avro-types.js";
import type { Registered, Schemas } from "./schemas.js";

export interface AvroOptions {
  readonly names: Names;
  readonly schemas: Schemas;
  readonly isoTimes: boolean;
}

type Subjects = Readonly<Record<"key" | "value", Registered>>;
type Marker = keyof typeof MARKER_SCHEMAS;

const SOURCE_SCHEMA = avroOfConnect(SOURCE);
const LATER_FIELDS = [
  avroField("transaction", avroOfConnect(TRANSACTION_BLOCK), true),
  avroField("op", "string", false),
  ...["ts_ms", "ts_us", "ts_ns"].map((name) => avroField(name, "long", true)),
];
const [SOURCE_TYPE, LATER_TYPE] = [
  compile(SOURCE_SCHEMA),
  compile({ type: "record", name: "Later", fields: LATER_FIELDS }),
];

const sourceBytes = memo((source: Details["source"]) => SOURCE_TYPE.toBuffer(source));
const detailBytes = memo((details: Details) =>
  Buffer.concat([sourceBytes(details.source), LATER_TYPE.toBuffer(laterFields(details))]),
);
const imageTypeIn = memo((envelope: CompiledType) => ({ type: fieldsOf(envelope).get("after") }));

export function avroRowWriter(options: AvroOptions): RowWriter {
  const [types, out] = [new RegisteredTypes(options, (rows) => rows.rowSchema), new RecordBytes()];
  return {
    reader: readerOf(
      options.schemas,
      (type) => type,
      (_, bytes) => bytes.subarray(FRAME_BYTES),
    ),
    prepare: (shown) => types.prepare(shown),
    changesOf: (type, block) => {
      const { rows, key, value } = types.of(type);
      const records = rows.recordsIn(block);
      return (change) => ({
        json: "",
        key: out.begin(key.id).value(key.type, records.key(change)).take(),
        value: change.after ? out.begin(value.id).value(value.type, records.after(change)).take() : null,
      });
    },
    valueOf: ({ shape, text }) => ({
      json: "",
      value: out.begin(Number(shape)).bytes(Buffer.from(text, "latin1")).take(),
    }),
  };
}

/** `markers` are those that the sink sends. */
export function avroEnvelopeWriter(options: AvroOptions, markers: readonly Marker[]): EnvelopeWriter {
  const { names, schemas } = options;
  const [types, out, markerSubjects] = [
    new RegisteredTypes(options, envelopeSchema),
    new RecordBytes(),
    new Map<Marker, Subjects>(),
  ];
  const rowType = (type: CompiledType | undefined): CompiledType | undefined => type && imageTypeIn(type).type;
  return {
    reader: {
      ...readerOf(schemas, rowType, afterBytes),
      columnName: avroName,
      without: (image, columns) => {
        const type = known(rowType(schemas.typeOf(Number(image.shape))));
        const fields = fieldsOf(type);
        const row = Array.from(known(rowIn(type, image)), ([name, value]) => {
          return [name, columns.includes(name) && fields.get(name)?.isValid(null) === true ? null : value] as const;
        });
        return { shape: image.shape, text: type.toBuffer(Object.fromEntries(row)).toString("latin1") };
      },
    },
    prepare: async (shown) => {
      for (const marker of markers.filter((one) => !markerSubjects.has(one))) {
        const { key, value } = MARKER_SCHEMAS[marker];
        markerSubjects.set(
          marker,
          await subjectsOf(schemas, names.markerTopics[marker], avroOfConnect(key), avroOfConnect(value)),
        );
      }
      await types.prepare(shown);
    },
    changesOf: (type, block) => {
      const { rows, key, value } = types.of(type);
      const [records, image] = [rows.recordsIn(block), known(rowType(value.type))];
      return (change, details) => ({
        json: "",
        key: out.begin(key.id).value(key.type, records.key(change)).take(),
        value: out
          .begin(value.id)
          .value(image, records.before(change))
          .value(image, records.after(change))
          .bytes(detailBytes(details))
          .take(),
      });
    },
    envelope: (shape, before, after, details) => {
      const envelope = known(schemas.typeOf(Number(shape)));
      const fields = [...fieldsOf(rowType(envelope))];
      // A column of an earlier schema that this one lacks, or has with another type, is left out.
      const rowOf = (image: Image | undefined): object | null => {
        const row = image && rowIn(rowType(schemas.typeOf(Number(image.shape))), image);
        return row
          ? Object.fromEntries(fields.map(([name, type]) => [name, type.isValid(row.get(name)) ? row.get(name) : null]))
          : null;
      };
      const whole = { before: rowOf(before), after: rowOf(after), source: details.source, ...laterFields(details) };
      return { json: "", value: out.begin(Number(shape)).value(envelope, whole).take() };
    },
    marker: (about, keyRecord, valueRecord) => {
      const { key, value } = known(markerSubjects.get(about));
      const [keyBytes, valueBytes] = [
        out.begin(key.id).value(key.type, keyRecord).take(),
        out.begin(value.id).value(value.type, valueRecord).take(),
      ];
      return { about, json: "", key: keyBytes, value: valueBytes };
    },
  };
}

/** The subjects of each type that has been prepared. */
class RegisteredTypes {
  private readonly prepared = new WeakMap<ShownType, Subjects & { readonly rows: AvroRows }>();

  constructor(
    private readonly options: AvroOptions,
    private readonly valueSchema: (rows: AvroRows) => AvroSchema,
  ) {}

  async prepare(types: readonly ShownType[]): Promise<void> {
    const { names, schemas, isoTimes } = this.options;
    for (const type of types.filter((one) => !this.prepared.has(one))) {
      const topic = names.topicOf(type);
      const rows = new AvroRows(type, topic, isoTimes);
      this.prepared.set(type, { rows, ...(await subjectsOf(schemas, topic, rows.keySchema, this.valueSchema(rows))) });
    }
  }

  of(type: ShownType): Subjects & { readonly rows: AvroRows } {
    return known(this.prepared.get(type));
  }
}

async function subjectsOf(schemas: Schemas, topic: string, key: AvroSchema, value: AvroSchema): Promise<Subjects> {
  return { key: await schemas.of(`${topic}-key`, key), value: await schemas.of(`${topic}-value`, value) };
}

function envelopeSchema({ namespace, rowSchema }: AvroRows): AvroSchema {
  const images = [avroField("before", rowSchema, true), avroField("after", `${namespace}.Value`, true)];
  return {
    type: "record",
    name: "Envelope",
    namespace,
    fields: [...images, avroField("source", SOURCE_SCHEMA, false), ...LATER_FIELDS],
  };
}

function laterFields({ transaction, op, now }: Details): object {
  return { transaction, op, ts_ms: now, ts_us: now * 1000, ts_ns: BigInt(now) * 1_000_000n };
}

/** Null for a delete, and undefined for bytes that are no envelope. */
function afterBytes(image: CompiledType, bytes: Buffer): Buffer | null | undefined {
  const before = decode(image, bytes, FRAME_BYTES);
  const after = before && decode(image, bytes, before.offset);
  return after && (after.value === null ? null : bytes.subarray(before.offset, after.offset));
}

function readerOf(
  schemas: Schemas,
  rowType: (valueType: CompiledType | undefined) => CompiledType | undefined,
  rowBytes: typeof afterBytes,
): RecordReader {
  return {
    learn: (records) =>
      schemas.learn(
        new Set(records.flatMap(({ key, value }) => [schemaIdOf(key), value ? schemaIdOf(value) : undefined])),
      ),
    entityOf: (key) => {
      const members = rowIn(schemas.typeOf(schemaIdOf(key)), { text: key.toString("latin1", FRAME_BYTES) });
      return {
        id: members
          ? idOfMembers(
              Array.from(members.values(), (member) => (typeof member === "string" ? member : textOf(member))),
            )
          : String(key),
      };
    },
    imageOf: (value) => {
      const bytes = typeof value === "string" ? Buffer.from(value) : value;
      const id = schemaIdOf(bytes);
      const type = rowType(schemas.typeOf(id));
      const row = type && rowBytes(type, bytes);
      return row === null ? undefined : row ? { shape: String(id), text: row.toString("latin1") } : UNREADABLE;
    },
    columnsOf: (image) => {
      const row =
        image.shape === UNREADABLE.shape ? undefined : rowIn(rowType(schemas.typeOf(Number(image.shape))), image);
      return (
        row && new Map([...row].flatMap(([name, value]) => (value === null ? [] : [[name, textOf(value)] as const])))
      );
    },
  };
}

function rowIn(type: CompiledType | undefined, { text }: Pick<Image, "text">): Map<string, unknown> | undefined {
  const decoded = type && decode(type, Buffer.from(text, "latin1"), 0);
  const row = decoded?.offset === text.length ? decoded.value : undefined;
  return typeof row === "object" && row !== null ? new Map(Object.entries(row)) : undefined;
}

/** Equal values have the same text. A struct's null members do not show in it, nor does their order. */
function textOf(value: unknown): string {
  if (typeof value === "number" || typeof value === "bigint") return Object.is(value, -0) ? "-0" : String(value);
  if (Buffer.isBuffer(value)) return `0x${value.toString("hex")}`;
  if (Array.isArray(value)) return `[${value.map(textOf).join()}]`;
  if (typeof value !== "object" || value === null) return JSON.stringify(value);
  const members = Object.entries(value).flatMap(([name, member]) =>
    member === null ? [] : `${name}:${textOf(member)}`,
  );
  return `{${members.sort().join()}}`;
}

function known<T>(found: T | undefined): T {
  if (found === undefined) throw new TypeError("a schema is used before it has been registered");
  return found;
}
