import { hasCode } from "../../../feed/errors.js";
import type { SchemaDefinition } from "./definition.js";
import { readDeclarations } from "./parser.js";
import { Pattern } from "./pattern.js";
import { schemaError } from "../../../feed/gq/place.js";
import { resolveSchema } from "./resolve.js";
import { Scanner } from "../../../feed/gq/scanner.js";
import { requireSchemaText, requireSizes } from "./size-rules.js";
import type { Declaration } from "./syntax.js";

/** Reads and checks the text of a `.pg` file. A fault is thrown as a `bad_request` with its line and column. */
export async function readSchema(source: string): Promise<SchemaDefinition> {
  requireSchemaText(source);
  const scanner = new Scanner(source);
  const declarations = readDeclarations(scanner);
  requireSizes(source, declarations);
  const schema = resolve(scanner, declarations);
  for (const constraint of declarations.flatMap(({ constraints }) => constraints)) {
    if (constraint.rule !== "check") continue;
    const { pattern, property } = constraint;
    try {
      await new Pattern(pattern.text).compile();
    } catch (error) {
      if (!hasCode(error, "bad_request")) throw error;
      throw schemaError({ ...pattern.at, property: property.text }, error.message);
    }
  }
  return schema;
}

/** For the text of a schema that is stored already. Its size and its patterns are not looked at. */
export function parseSchema(source: string): SchemaDefinition {
  const scanner = new Scanner(source);
  return resolve(scanner, readDeclarations(scanner));
}

function resolve(scanner: Scanner, declarations: readonly Declaration[]): SchemaDefinition {
  const schema = resolveSchema(declarations);
  if (!schema.types.some(({ kind }) => kind === "node")) {
    throw schemaError(
      { ...scanner.place(), offset: 0 },
      "the schema has no node type; declare one, such as node Item { name: String @key }",
    );
  }
  return schema;
}
