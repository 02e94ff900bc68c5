import type { SchemaDefinition } from "./definition.js";
import { readDeclarations } from "./parser.js";
import { schemaError } from "./place.js";
import { resolveSchema } from "./resolve.js";
import { Scanner } from "./scanner.js";

/** Reads and checks the text of a `.pg` file. The first fault is thrown as a `bad_request` with its line and column. */
export function parseSchema(source: string): SchemaDefinition {
  const scanner = new Scanner(source);
  const start = scanner.place();
  const schema = resolveSchema(readDeclarations(scanner));
  if (!schema.types.some(({ kind }) => kind === "node")) {
    throw schemaError(
      { ...start, offset: 0 },
      "the schema has no node type; declare one, such as node Item { name: String @key }",
    );
  }
  return schema;
}
