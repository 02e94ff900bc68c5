/** Debezium's envelope as Kafka Connect's JsonConverter writes it. */
import type { ShownType } from "../../blocks.js";
import { memo } from "../../memo.js";
import {
  ifJson,
  type Image,
  jsonColumns,
  jsonKeyId,
  rawMembers,
  type RecordReader,
  REFERENCE,
  UNREADABLE,
  withoutMembers,
} from "../../replay/record-format.js";
import type { MarkerMessage } from "../../sink.js";
import { JsonBytes, Literal } from "../../values/json-bytes.js";
import { type Json, readJson, writeJson } from "../../values/json-reader.js";
import { Collection, type CollectionOptions, ROUTE_MEMBER } from "./collection.js";
import { connectType, type Spelling } from "./connect-types.js";
import type { Details, EnvelopeWriter, Written } from "./envelope-writer.js";
import { type Frame, framed, MARKER_SCHEMAS } from "./schemas.js";

export type JsonOptions = CollectionOptions & Spelling;

const AFTER = new Literal(',"after":');

const sourceText = memo((source: Details["source"]): string => {
  const members = Object.entries(source).map(
    ([name, value]) => `"${name}":${typeof value === "bigint" ? value : JSON.stringify(value)}`,
  );
  return `{${members.join(",")}}`;
});

/** An image's shape is its envelope's schema, or empty without one. */
export class JsonEnvelopes implements EnvelopeWriter {
  readonly reader: RecordReader = { entityOf: (key) => this.entityOf(key), imageOf, columnsOf: jsonColumns, without };
  private readonly collectionOf = memo(
    (type: ShownType) => new Collection(type, this.options, (of) => connectType(of, this.options)),
  );
  private readonly joinedSchemas = new Map<string, string>();
  private readonly out = new JsonBytes();

  constructor(private readonly options: JsonOptions) {}

  changesOf(type: ShownType): ReturnType<EnvelopeWriter["changesOf"]> {
    const [{ out, options }, collection] = [this, this.collectionOf(type)];
    const [opening, closing] = collection.valueFrame;
    const start = new Literal(`${opening}{"before":`);
    let tail: { details: Details; text: string; end: Literal } | undefined;
    return (change, details) => {
      if (tail?.details !== details) {
        const text = detailsText(details);
        tail = { details, text, end: new Literal(`${text}}${closing}`) };
      }
      out.length = 0;
      out.literal(start);
      collection.writeRow(out, "before", change);
      out.literal(AFTER);
      collection.writeRow(out, "after", change);
      out.literal(tail.end);
      const json = out.take();
      collection.writeKey(out, change);
      const reference = options.truncates ? withoutImages(collection.valueFrame, tail.text) : undefined;
      return { json, key: out.take(), reference };
    };
  }

  envelope(shape: string, before: Image | undefined, after: Image | undefined, details: Details): Written {
    const frame: Frame = shape === "" ? ["", ""] : [`{"schema":${this.schemaFor(shape, before)},"payload":`, "}"];
    const tail = detailsText(details);
    return {
      json: frame.join(`{"before":${before?.text ?? "null"},"after":${after?.text ?? "null"}${tail}}`),
      reference: this.options.truncates ? withoutImages(frame, tail) : undefined,
    };
  }

  marker(about: "transaction" | "heartbeat", key: object, value: object): MarkerMessage {
    const [{ schemas }, schema] = [this.options, MARKER_SCHEMAS[about]];
    return { about, key: framed(schema.key, schemas, key), json: framed(schema.value, schemas, value) };
  }

  /** `before` was the `after` of its own record, and keeps that schema. */
  private schemaFor(shape: string, before: Image | undefined): string {
    if (before === undefined) return shape;
    let joined = this.joinedSchemas.get(shape + before.shape);
    if (joined === undefined) {
      const [schema = null, earlier] = [shape, before.shape].map((text) => ifJson(() => readJson(text)));
      fieldIn(schema, "before")?.set("fields", fieldIn(earlier, "after")?.get("fields") ?? []);
      this.joinedSchemas.set(shape + before.shape, (joined = writeJson(schema)));
    }
    return joined;
  }

  private entityOf(bytes: Buffer): ReturnType<RecordReader["entityOf"]> {
    const key = ifJson(() => readJson(unframed(String(bytes)).payload));
    const { routed, prefix } = this.options;
    if (!routed) return { id: jsonKeyId(key) ?? String(bytes) };
    const route = key instanceof Map && key.get(ROUTE_MEMBER);
    if (typeof route !== "string" || !route.startsWith(`${prefix}.`) || !(key instanceof Map)) return undefined;
    key.delete(ROUTE_MEMBER);
    const [, kind, name = ""] = /^\.(node|edge)\.(.*)$/s.exec(route.slice(prefix.length)) ?? [];
    return kind === "node" || kind === "edge" ? { id: jsonKeyId(key) ?? "", type: { kind, name } } : undefined;
  }
}

function imageOf(value: string | Buffer): Image | undefined {
  const { schema, payload } = unframed(String(value));
  const members = rawMembers(payload);
  if (members.get("op") === '"d"') return undefined;
  if (members.has("truncated")) return REFERENCE;
  const text = members.get("after");
  return text === undefined || !members.has("source") ? UNREADABLE : { shape: schema, text };
}

function without({ shape, text }: Image, columns: readonly string[]): Image {
  const schema = ifJson(() => readJson(shape));
  const row = fieldIn(schema, "after");
  const gone = columns.map((name) => fieldIn(row, name));
  const fields = row?.get("fields");
  if (Array.isArray(fields))
    row?.set(
      "fields",
      fields.filter((field) => !gone.some((one) => one === field)),
    );
  return { shape: schema === undefined ? shape : writeJson(schema), text: withoutMembers(text, columns) };
}

function unframed(text: string): { schema: string; payload: string } {
  const members = text.startsWith('{"schema":{') ? rawMembers(text) : undefined;
  return { schema: members?.get("schema") ?? "", payload: members?.get("payload") ?? text };
}

function fieldIn(schema: Json | undefined, name: string): Map<string, Json> | undefined {
  const fields = schema instanceof Map ? schema.get("fields") : undefined;
  const objects = Array.isArray(fields) ? fields.filter((field) => field instanceof Map) : [];
  return objects.find((field) => field.get("field") === name);
}

function detailsText({ source, transaction, op, now }: Details): string {
  const times = `"ts_ms":${now},"ts_us":${now}000,"ts_ns":${now}000000`;
  return `,"source":${sourceText(source)},"transaction":${JSON.stringify(transaction)},"op":"${op}",${times}`;
}

/** A function of its own, so that the closure cannot keep the change's columns alive. */
function withoutImages(frame: Frame, tail: string): () => string {
  return () => frame.join(`{"before":null,"after":null${tail},"truncated":true}`);
}
