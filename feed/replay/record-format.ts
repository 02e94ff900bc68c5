/** How an encoder's records are taken apart, and made again with a `before` that is on the topic. */
import type { ShownType } from "../blocks.js";
import type { Op } from "../changes/net.js";
import type { Content } from "../sink.js";
import { type Json, JsonReader, JsonSyntaxError, readJson, writeJson } from "../values/json-reader.js";
import type { Cause } from "../wire.js";
import type { StoredRecord, TypeName } from "./replay.js";

/** A row as a record holds it. `shape` is what many rows share, such as a schema. */
export interface Image {
  readonly shape: string;
  readonly text: string;
}

/** For a value that is not in the format. */
export const UNREADABLE: Image = { shape: "", text: "" };
/** For an event that was sent without its images. */
export const REFERENCE: Image = { shape: "reference", text: "" };

/** What brings one key of a topic to the source's state. An image that cannot be read is left out. */
export interface Correction {
  readonly type: TypeName;
  readonly id: string;
  readonly op: Op;
  readonly before: Image | undefined;
  readonly after: Image | undefined;
  readonly changed: readonly string[];
  readonly isLast: boolean;
}

/** What all corrections of one comparison share. */
export interface Occasion {
  readonly cause: Cause;
  /** The source's, at that commit. */
  readonly types: readonly ShownType[];
  readonly listsChanged: boolean;
  /** The id of a snapshot, if a row that the topic lacks need not be new to its consumers. */
  readonly snapshot: string | undefined;
}

export interface RecordReader {
  /** Fetches what the other calls need to read these. */
  readonly learn?: (records: readonly StoredRecord[]) => Promise<void>;
  /** `type` is for a topic that several types share. Undefined for a key in such a topic that the sink did not write. */
  readonly entityOf: (key: Buffer) => { readonly id: string; readonly type?: TypeName } | undefined;
  /** The row after the record's change. Undefined for a delete. */
  readonly imageOf: (value: string | Buffer) => Image | undefined;
  /** A text for each column that is not null. Undefined if the image cannot be read. */
  readonly columnsOf: (image: Image) => Map<string, string> | undefined;
  /** What `columnsOf` calls a property, if that is not its name. */
  readonly columnName?: (property: string) => string;
  /** For a format that has a `before`: an image that can be read, without these columns. */
  readonly without?: (image: Image, columns: readonly string[]) => Image;
}

export interface RecordFormat extends RecordReader {
  /** Its consumers are told of snapshots and schema steps, so a sink sends those as they are. */
  readonly hasMarkers: boolean;
  correct(correction: Correction, occasion: Occasion): Content & { readonly reference?: (() => string) | undefined };
}

export const TOMBSTONE: Content = { json: "", value: null };

/** The members of a JSON object as they were written. Any other text has none. */
export function rawMembers(text: string): Map<string, string> {
  const [reader, members] = [new JsonReader(text), new Map<string, string>()];
  return (
    ifJson(() => {
      reader.members((name) => members.set(name, reader.skip()));
      return members;
    }) ?? new Map<string, string>()
  );
}

/** Undefined where the call meets text that is not JSON. */
export function ifJson<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (error instanceof JsonSyntaxError) return undefined;
    throw error;
  }
}

/** A column that was added without values is absent from earlier records, so null counts as absent. Order does not count. */
export function columnTexts(row: Json | undefined): Map<string, string> | undefined {
  return row instanceof Map ? new Map(present(row).map(([name, value]) => [name, writeJson(plain(value))])) : undefined;
}

export function withoutMembers(object: string, names: readonly string[]): string {
  const kept = [...rawMembers(object)].filter(([name]) => !names.includes(name));
  return `{${kept.map(([name, text]) => `${JSON.stringify(name)}:${text}`).join(",")}}`;
}

/** For a row that is one JSON object. */
export function jsonColumns({ text }: Image): Map<string, string> | undefined {
  return columnTexts(ifJson(() => readJson(text)));
}

/** The id in a key that is one JSON object. */
export function jsonKeyId(key: Json | undefined): string | undefined {
  if (!(key instanceof Map)) return undefined;
  return idOfMembers(Array.from(key.values(), (member) => (typeof member === "string" ? member : writeJson(member))));
}

/** As in a feed: the one member of a key, or a list of its members. */
export function idOfMembers(members: readonly string[]): string {
  return members.length === 1 ? members.join() : JSON.stringify(members);
}

function present(object: Map<string, Json>): [string, Json][] {
  return [...object].filter(([, value]) => value !== null).sort(([a], [b]) => (a < b ? -1 : 1));
}

function plain(value: Json): Json {
  if (Array.isArray(value)) return value.map(plain);
  return value instanceof Map ? new Map(present(value).map(([name, member]) => [name, plain(member)])) : value;
}
