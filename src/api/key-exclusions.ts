/** Finds the exclusions that do not hide a value, because an entity's id is made of it. */
import { quote } from "../../feed/errors.js";
import type { EntityKind } from "../../feed/source.js";
import { isNamed } from "../../feed/view/filter.js";
import type { GraphApi } from "../client/api.js";
import { parseSchema } from "../graph/schema/parse-schema.js";

interface KeyedType {
  readonly kind: EntityKind;
  readonly name: string;
  /** The properties that its ids are made of. */
  readonly key: readonly string[];
  readonly hasEdges: boolean;
}

/** A name as a table's schema spells it: a word, or JSON text. */
const NAME = String.raw`\w+|"(?:[^"\\]|\\.)*"`;
const TABLE = new RegExp(String.raw`^node (${NAME}) \{\n.*  @key\(([^\n]*)\)\n\}\n$`, "s");

/** It reads the schema's text, which is all that a server tells about keys. */
export async function keyExclusionWarnings(
  graph: Pick<GraphApi, "schema">,
  { branch, exclude = [] }: { readonly branch?: string | undefined; readonly exclude?: readonly string[] | undefined },
): Promise<string[]> {
  if (exclude.length === 0) return [];
  const { schema_source: schema } = await graph.schema(branch);
  const isExcluded = (type: KeyedType, property: string): boolean =>
    exclude.some((name) => {
      const typeName = name.slice(0, -property.length - 1);
      return name.endsWith(`.${property}`) && (typeName === "*" || isNamed(type, typeName));
    });
  return keyedTypes(schema).flatMap((type) =>
    type.key.filter((property) => isExcluded(type, property)).map((property) => warning(type, property)),
  );
}

function warning({ name, hasEdges }: KeyedType, property: string): string {
  const places = hasEdges ? "each id, in the endpoints of edges" : "each id";
  return `excluding ${quote(`${name}.${property}`)} does not hide it: it is part of the key, so its value stays in ${places} and in record keys`;
}

function keyedTypes(schema: string): KeyedType[] {
  try {
    const { types } = parseSchema(schema);
    return types.map(({ kind, name, constraints }) => ({
      kind,
      name,
      key: constraints.flatMap((constraint) => (constraint.rule === "key" ? constraint.fields : [])),
      hasEdges: kind === "node" && types.some((type) => type.kind === "edge" && [type.from, type.to].includes(name)),
    }));
  } catch (error) {
    // A table has names and types that a graph's schema cannot hold.
    const [, name, members] = TABLE.exec(schema) ?? [];
    if (name === undefined || members === undefined) throw error;
    const columns = (members.match(new RegExp(NAME, "g")) ?? []).map((member) => unquoted(member).replace(/\..*/s, ""));
    return [{ kind: "node", name: unquoted(name), key: [...new Set(columns)], hasEdges: false }];
  }
}

function unquoted(name: string): string {
  return name.startsWith('"') ? String(JSON.parse(name)) : name;
}
