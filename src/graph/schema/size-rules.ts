/** How large a schema may be. These hold for text that is given, never for a schema that is stored already. */
import { overLimit } from "../../../feed/errors.js";
import { type Place, schemaError } from "../../../feed/gq/place.js";
import type { Declaration } from "./syntax.js";

const MAX_BYTES = 4 << 20;
const MAX_TYPES = 4096;
const MAX_TYPE_MEMBERS = 4096;
const MAX_PROPERTIES = 65_536;
/** It is part of the name of the type's promoted table, and a file's name has at most 255 bytes. */
const MAX_TYPE_NAME = 240;
const MAX_PATTERN_BYTES = 64 << 10;

export function requireSchemaText(source: string): void {
  const bytes = Buffer.byteLength(source);
  if (bytes > MAX_BYTES)
    throw overLimit(`a schema is at most ${MAX_BYTES >> 20} MiB`, "schema_bytes", MAX_BYTES, bytes);
}

/** Before interfaces are copied into nodes, which would otherwise let a small text stand for a vast schema. */
export function requireSizes(source: string, declarations: readonly Declaration[]): void {
  const interfaces = new Map(declarations.flatMap((one) => (one.kind === "interface" ? [[one.name.text, one]] : [])));
  let bytes = Buffer.byteLength(source);
  let allProperties = 0;
  declarations.forEach((declaration, index) => {
    const { at, text } = declaration.name;
    atMost(at, index + 1, MAX_TYPES, "a schema", "types and interfaces");
    atMost(at, text.length, MAX_TYPE_NAME, "a type's name", "characters");
    let properties = declaration.properties.length;
    for (const name of declaration.kind === "node" ? declaration.implements : []) {
      const copied = interfaces.get(name.text);
      properties += copied?.properties.length ?? 0;
      bytes += copied?.bytes ?? 0;
      atMost(name.at, bytes, MAX_BYTES, "with its interfaces copied into their nodes, a schema", "bytes");
    }
    atMost(at, properties, MAX_TYPE_MEMBERS, "a type", "properties");
    atMost(at, (allProperties += properties), MAX_PROPERTIES, "a schema", "properties");
    atMost(at, declaration.constraints.length, MAX_TYPE_MEMBERS, "a type", "constraints");
    for (const constraint of declaration.constraints) {
      if (constraint.rule !== "check") continue;
      const { pattern } = constraint;
      atMost(pattern.at, Buffer.byteLength(pattern.text), MAX_PATTERN_BYTES, "a pattern", "bytes");
    }
  });
}

function atMost(at: Place, actual: number, limit: number, subject: string, unit: string): void {
  if (actual > limit) throw schemaError(at, `${subject} has at most ${limit} ${unit}`);
}
