/** Turns declarations into definitions: checks names, copies interfaces into nodes and looks up endpoints. */

import { quote } from "../../../feed/errors.js";
import { didYouMean } from "../../../feed/suggest.js";
import { checkEmbeddings, resolveAnnotations } from "./annotation-rules.js";
import { resolveConstraints } from "./constraint-rules.js";
import type {
  EdgeDefinition,
  InterfaceDefinition,
  NodeDefinition,
  PropertyDefinition,
  SchemaDefinition,
} from "./definition.js";
import { locate, schemaError, type Place } from "../../../feed/gq/place.js";
import { spellType } from "./spell-type.js";
import type { Declaration, EdgeSyntax, InterfaceSyntax, NodeSyntax, PropertySyntax, Word } from "./syntax.js";

export function resolveSchema(declarations: readonly Declaration[]): SchemaDefinition {
  const interfaces = byName(declarations.filter((declaration) => declaration.kind === "interface"));
  const nodes = byName(declarations.filter((declaration) => declaration.kind === "node"));
  byName(declarations.filter((declaration) => declaration.kind === "edge"));
  return {
    interfaces: [...interfaces.values()].map(resolveInterface),
    types: declarations
      .filter((declaration) => declaration.kind !== "interface")
      .map((type) => (type.kind === "node" ? resolveNode(type, interfaces) : resolveEdge(type, nodes))),
  };
}

/** Indexes declarations of one kind, and refuses a name that is taken. */
function byName<T extends Declaration>(declarations: readonly T[]): Map<string, T> {
  const index = new Map<string, T>();
  for (const declaration of declarations) {
    const { kind, name } = declaration;
    const key = kind === "edge" ? name.text.toLowerCase() : name.text;
    const first = index.get(key)?.name;
    if (first !== undefined) {
      const reason = first.text === name.text ? "" : ", and edge names must differ by more than case";
      throw schemaError(name.at, `${kind} ${first.text} is already declared on line ${locate(first.at).line}${reason}`);
    }
    index.set(key, declaration);
  }
  return index;
}

function resolveInterface(declaration: InterfaceSyntax): InterfaceDefinition {
  const [constraint] = declaration.constraints;
  if (constraint !== undefined) {
    throw schemaError(constraint.at, `an interface holds only properties; move @${constraint.rule}(...) to the node`);
  }
  return { name: declaration.name.text, properties: defineProperties(ownProperties(declaration), "node property") };
}

function resolveNode(node: NodeSyntax, interfaces: ReadonlyMap<string, InterfaceSyntax>): NodeDefinition {
  const name = node.name.text;
  const properties = new Map<string, PropertySyntax>();
  const add = (property: PropertySyntax, at: Place): void => {
    const earlier = properties.get(property.name.text);
    properties.set(property.name.text, earlier === undefined ? property : redeclare(earlier, property, at));
  };

  const implemented = new Set<string>();
  for (const { text, at } of node.implements) {
    const declaration = interfaces.get(text);
    if (declaration === undefined)
      throw schemaError(at, `there is no interface ${quote(text)}${didYouMean(text, interfaces.keys())}`);
    if (implemented.has(text)) throw schemaError(at, `interface ${text} is listed twice`);
    implemented.add(text);
    for (const property of declaration.properties) add(property, { ...at, property: property.name.text });
  }
  for (const property of ownProperties(node).values()) add(property, property.name.at);

  const definition: NodeDefinition = {
    kind: "node",
    name,
    implements: [...implemented],
    annotations: resolveAnnotations(node.annotations, "type"),
    properties: defineProperties(properties, "node property"),
    constraints: resolveConstraints({ kind: "node", name, properties }, node.constraints),
  };
  checkEmbeddings(name, properties);
  return definition;
}

/** The later declaration adds to the earlier one, so that repeating a property never drops an interface's key. */
function redeclare(earlier: PropertySyntax, later: PropertySyntax, at: Place): PropertySyntax {
  if (spellType(earlier) !== spellType(later)) {
    const origin = `${earlier.name.at.typeName ?? "an interface"} declares it as ${spellType(earlier)}`;
    throw schemaError(at, `${origin}, so it cannot also be ${spellType(later)}`);
  }
  const replaced = new Set(later.annotations.map(({ name }) => name));
  return {
    ...later,
    annotations: [...earlier.annotations.filter(({ name }) => !replaced.has(name)), ...later.annotations],
    marks: [...earlier.marks.filter((mark) => !later.marks.some(({ rule }) => rule === mark.rule)), ...later.marks],
  };
}

function resolveEdge(edge: EdgeSyntax, nodes: ReadonlyMap<string, NodeSyntax>): EdgeDefinition {
  const name = edge.name.text;
  const endpoint = ({ text, at }: Word): string => {
    if (!nodes.has(text))
      throw schemaError(at, `there is no node type ${quote(text)}${didYouMean(text, nodes.keys())}`);
    return text;
  };
  const properties = ownProperties(edge);
  return {
    kind: "edge",
    name,
    from: endpoint(edge.from),
    to: endpoint(edge.to),
    cardinality: edge.cardinality,
    annotations: resolveAnnotations(edge.annotations, "type"),
    properties: defineProperties(properties, "edge property"),
    constraints: resolveConstraints({ kind: "edge", name, properties }, edge.constraints),
  };
}

function ownProperties(declaration: Declaration): Map<string, PropertySyntax> {
  const properties = new Map<string, PropertySyntax>();
  for (const property of declaration.properties) {
    const { text, at } = property.name;
    if (text.startsWith("_")) throw schemaError(at, 'names that start with "_" are reserved; rename the property');
    if (declaration.kind === "edge" && (text === "from" || text === "to")) {
      throw schemaError(at, `${quote(text)} is reserved for an edge's endpoint; rename the property`);
    }
    const first = properties.get(text);
    if (first !== undefined) {
      throw schemaError(at, `this property is already declared on line ${locate(first.name.at).line}`);
    }
    properties.set(text, property);
  }
  return properties;
}

function defineProperties(
  properties: ReadonlyMap<string, PropertySyntax>,
  site: "node property" | "edge property",
): PropertyDefinition[] {
  return [...properties.values()].map(({ name, type, nullable, annotations }) => ({
    name: name.text,
    type,
    nullable,
    annotations: resolveAnnotations(annotations, site),
  }));
}
