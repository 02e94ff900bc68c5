/** Finds the exclusions that do not hide a value, because an entity's id is made of it. */
import { quote } from "../../feed/errors.js";
import type { FeedScope } from "../../feed/paging/poll.js";
import type { EntityKind } from "../../feed/source.js";
import { PropertyNames } from "../../feed/view/property-names.js";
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
  {
    branch,
    exclude = [],
    mask,
  }: Pick<FeedScope, "branch" | "exclude"> & { readonly mask?: readonly string[] | undefined },
): Promise<string[]> {
  if (exclude.length === 0) return [];
  const { schema_source: schema } = await graph.schema(branch);
  const [excluded, masked] = [new PropertyNames("exclude", exclude), new PropertyNames("mask", mask)];
  return keyedTypes(schema).flatMap((type) =>
    type.key
      .filter((name) => excluded.has(type, { name }) && !masked.has(type, { name }))
      .map((property) => warning(type, property)),
  );
}

function warning({ name, hasEdges }: KeyedType, property: string): string {
  const places = hasEdges ? "each id, in the endpoints of edges" : "each id";
  return `excluding ${quote(`${name}.${property}`)} does not hide it: it is part of the key, so its value stays in ${places} and in record keys. To hide it, name it in the mask of a sink`;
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
