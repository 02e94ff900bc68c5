/** From JSON to typed values. Lance wraps, truncates and pads in silence, so nothing unchecked may reach it. */
import { quote } from "../../../feed/errors.js";
import { type Json, JsonNumber } from "../../../feed/values/json-reader.js";
import type { Value } from "../../../feed/values/value-type.js";
import type { PropertyType, Scalar } from "../schema/definition.js";
import { MAX_DAYS, MAX_MILLISECONDS, parseDate, parseDateTime } from "../../../feed/values/time-input.js";

/** Says what is wrong with a value. The caller knows where it stands. */
export class BadValue extends Error {}

/** Never given a null. */
export type ValueReader = (json: Json) => Value;

const BLOB_PREFIX = "base64:";

const SCALAR_READERS: Record<Scalar, ValueReader> = {
  String: (json) => (typeof json === "string" ? json : wrongKind("a string", json)),
  Bool: (json) => (typeof json === "boolean" ? json : wrongKind("true or false", json)),
  I32: (json) => smallInteger(json, "I32", -(2 ** 31), 2 ** 31 - 1),
  U32: (json) => smallInteger(json, "U32", 0, 2 ** 32 - 1),
  I64: (json) => largeInteger(json, "I64", -(2n ** 63n), 2n ** 63n - 1n),
  U64: (json) => largeInteger(json, "U64", 0n, 2n ** 64n - 1n),
  F32: (json) => float(json, "F32", Math.fround),
  F64: (json) => float(json, "F64", Number),
  Date: (json) => time(json, "Date", parseDate, MAX_DAYS),
  DateTime: (json) => BigInt(time(json, "DateTime", parseDateTime, MAX_MILLISECONDS)),
  Blob: blob,
};

export function valueReader(type: PropertyType): ValueReader {
  switch (type.form) {
    case "scalar":
      return SCALAR_READERS[type.scalar];
    case "enum": {
      const members = new Set(type.members);
      const expected = `one of ${type.members.join(", ")}`;
      return (json) => (typeof json === "string" && members.has(json) ? json : wrongKind(expected, json));
    }
    case "list": {
      const read = SCALAR_READERS[type.scalar];
      return (json) => elements(json, (element) => (element === null ? null : read(element)));
    }
    case "vector":
      return (json) => {
        const values = elements(json, SCALAR_READERS.F32);
        if (values.length !== type.size) throw new BadValue(`expected ${type.size} numbers, found ${values.length}`);
        return values;
      };
  }
}

export function describe(json: Json): string {
  if (typeof json === "string") return `the string ${quote(json)}`;
  if (json instanceof JsonNumber) return `the number ${digitsOf(json)}`;
  if (json instanceof Map) return "an object";
  return Array.isArray(json) ? "an array" : String(json);
}

function digitsOf({ text }: JsonNumber): string {
  return text.length > 40 ? `${text.slice(0, 40)}…` : text;
}

function wrongKind(expected: string, json: Json): never {
  throw new BadValue(`expected ${expected}, found ${describe(json)}`);
}

function elements(json: Json, read: ValueReader): Value[] {
  if (!Array.isArray(json)) return wrongKind("an array", json);
  return json.map((element, index) => {
    try {
      return read(element);
    } catch (error) {
      throw error instanceof BadValue ? new BadValue(`element ${index + 1}: ${error.message}`) : error;
    }
  });
}

/** `3.0` is taken, since data frames write integer columns with gaps that way, and nothing is lost. */
function wholeDigits(json: Json, name: string): string {
  const digits = json instanceof JsonNumber ? /^(-?\d{1,400})(?:\.0+)?$/.exec(json.text)?.[1] : undefined;
  return digits ?? wrongKind(`a whole number (${name})`, json);
}

function outOfRange(json: Json, name: string, min: number | bigint, max: number | bigint): never {
  throw new BadValue(`${describe(json)} is outside the range of ${name}, ${min.toString()} to ${max.toString()}`);
}

function smallInteger(json: Json, name: string, min: number, max: number): number {
  const value = Number(wholeDigits(json, name));
  return value >= min && value <= max ? value + 0 : outOfRange(json, name, min, max);
}

function largeInteger(json: Json, name: string, min: bigint, max: bigint): bigint {
  const value = BigInt(wholeDigits(json, name));
  return value >= min && value <= max ? value : outOfRange(json, name, min, max);
}

function float(json: Json, name: string, round: (value: number) => number): number {
  if (!(json instanceof JsonNumber)) return wrongKind(`a number (${name})`, json);
  const value = round(Number(json.text));
  if (!Number.isFinite(value)) throw new BadValue(`${describe(json)} is too large for ${name}`);
  return value;
}

function time(json: Json, name: string, parse: (text: string) => number | string, max: number): number {
  if (json instanceof JsonNumber) return smallInteger(json, name, -max, max);
  if (typeof json !== "string") return wrongKind(`a ${name}`, json);
  const parsed = parse(json);
  if (typeof parsed === "string") throw new BadValue(`${quote(json)} is not a ${name}: ${parsed}`);
  return parsed;
}

function blob(json: Json): Uint8Array {
  if (typeof json !== "string") return wrongKind(`a string that starts with "${BLOB_PREFIX}"`, json);
  // The text is not repeated: a URI may hold credentials.
  if (!json.startsWith(BLOB_PREFIX))
    throw new BadValue(`external Blobs are not supported; write the bytes as "${BLOB_PREFIX}…"`);
  const text = json.slice(BLOB_PREFIX.length);
  const bytes = Buffer.from(text, "base64");
  if (bytes.toString("base64") !== text) throw new BadValue("this is not padded standard base64");
  return bytes;
}
