/** The grammar of `.pg` files. Rules that need to look up a name are in `resolve.ts` and `constraint-rules.ts`. */

import { quote } from "../../../feed/errors.js";
import { didYouMean } from "../../../feed/suggest.js";
import { SCALARS, type EdgeDefinition, type PropertyType, type Scalar } from "./definition.js";
import { schemaError } from "../../../feed/gq/place.js";
import type { Scanner } from "../../../feed/gq/scanner.js";
import type {
  AnnotationSyntax,
  BodySyntax,
  ConstraintSyntax,
  Declaration,
  EdgeSyntax,
  InterfaceSyntax,
  Literal,
  NodeSyntax,
  PropertySyntax,
  TupleRule,
  TupleSyntax,
  Word,
} from "./syntax.js";

const TYPE_NAME = /[A-Z]\w*/y;
const NAME = /[a-z_]\w*/y;
const AT_NAME = /@[a-z_]\w*/y;
const FIELD = /[a-z_]\w*|@(?:src|dst)\b/y;
const ENUM_MEMBER = /[\w-]+/y;
const INTEGER = /\d+\b/y;
const NUMBER = /-?\d+(?:\.\d+)?\b/y;
const BOOLEAN = /(?:true|false)\b/y;

const TUPLE_RULES: readonly TupleRule[] = ["key", "unique", "index"];
const KINDS = ["node", "edge", "interface"];
const RULES = [...TUPLE_RULES, "range", "check"].map((rule) => `@${rule}`);
const MAX_VECTOR_SIZE = 2 ** 31 - 1;

export function readDeclarations(scanner: Scanner): Declaration[] {
  const declarations: Declaration[] = [];
  while (!scanner.atEnd()) {
    if (scanner.takeKeyword("node")) declarations.push(readNode(scanner));
    else if (scanner.takeKeyword("edge")) declarations.push(readEdge(scanner));
    else if (scanner.takeKeyword("interface")) declarations.push(readInterface(scanner));
    else throw scanner.expected('"node", "edge" or "interface"', KINDS);
    scanner.subject = {};
  }
  return declarations;
}

function readInterface(scanner: Scanner): InterfaceSyntax {
  const name = readDeclaredName(scanner);
  const start = scanner.place();
  const body = readBody(scanner);
  return { kind: "interface", name, ...body, bytes: Buffer.byteLength(scanner.textSince(start)) };
}

function readNode(scanner: Scanner): NodeSyntax {
  const name = readDeclaredName(scanner);
  const annotations = readHeaderAnnotations(scanner);
  const interfaces = scanner.takeKeyword("implements") ? readList(scanner, readTypeName) : [];
  return { kind: "node", name, annotations, implements: interfaces, ...readBody(scanner) };
}

function readEdge(scanner: Scanner): EdgeSyntax {
  const name = readDeclaredName(scanner);
  scanner.requireSymbol(":", '":" and then Source -> Target');
  const from = readTypeName(scanner);
  scanner.requireSymbol("->");
  const to = readTypeName(scanner);
  const cardinality = readCardinality(scanner);
  const annotations = readHeaderAnnotations(scanner);
  const body = scanner.sees("{") ? readBody(scanner) : { properties: [], constraints: [] };
  return { kind: "edge", name, from, to, cardinality, annotations, ...body };
}

function readDeclaredName(scanner: Scanner): Word {
  const { text, at } = readTypeName(scanner);
  scanner.subject = { typeName: text };
  return { text, at: { ...at, typeName: text } };
}

function readCardinality(scanner: Scanner): EdgeDefinition["cardinality"] {
  const at = scanner.place();
  if (!scanner.takeKeyword("@card")) return { min: 0 };
  scanner.requireSymbol("(");
  const min = readInteger(scanner, "the minimum of @card", 0, Number.MAX_SAFE_INTEGER);
  scanner.requireSymbol("..");
  if (scanner.takeSymbol(")")) return { min };
  const max = readInteger(scanner, "the maximum of @card", 0, Number.MAX_SAFE_INTEGER);
  scanner.requireSymbol(")");
  if (min > max) throw schemaError(at, `the minimum of @card, ${min}, is above its maximum, ${max}`);
  return { min, max };
}

function readHeaderAnnotations(scanner: Scanner): AnnotationSyntax[] {
  const annotations: AnnotationSyntax[] = [];
  while (scanner.sees("@")) {
    const rule = peekRule(scanner);
    if (rule !== undefined) throw schemaError(scanner.place(), `@${rule} belongs inside the type's braces`);
    annotations.push(readAnnotation(scanner));
  }
  return annotations;
}

function readBody(scanner: Scanner): BodySyntax {
  const properties: PropertySyntax[] = [];
  const constraints: ConstraintSyntax[] = [];
  scanner.requireSymbol("{");
  while (!scanner.takeSymbol("}")) {
    const rule = peekRule(scanner);
    if (rule !== undefined) constraints.push(readConstraint(scanner, rule));
    else if (scanner.sees(",") || scanner.sees(";")) throw scanner.expected("only whitespace between members");
    else properties.push(readProperty(scanner));
  }
  return { properties, constraints };
}

function readProperty(scanner: Scanner): PropertySyntax {
  const owner = scanner.subject;
  const what = 'a property name (lower-case first letter), a constraint or "}"';
  if (scanner.sees("@")) throw scanner.expected(what, RULES);
  const { text, at } = readWord(scanner, NAME, what);
  if (KINDS.includes(text) && scanner.peek(TYPE_NAME) !== undefined) {
    throw schemaError(at, `expected "}" before the next ${text}`);
  }
  scanner.subject = { ...owner, property: text };
  scanner.requireSymbol(":", '":" and a type');
  const type = readType(scanner);
  const nullable = scanner.takeSymbol("?");
  const annotations: AnnotationSyntax[] = [];
  const marks: TupleSyntax[] = [];
  while (scanner.sees("@")) {
    const rule = peekRule(scanner);
    if (rule === undefined) {
      annotations.push(readAnnotation(scanner));
      continue;
    }
    if (rule === "range" || rule === "check" || scanner.seesAfterWord("(")) break;
    const markAt = scanner.place();
    if (marks.some((mark) => mark.rule === rule)) throw schemaError(markAt, `@${rule} is given twice`);
    scanner.take(AT_NAME);
    marks.push({ rule, at: markAt, fields: [{ text, at: markAt }] });
  }
  scanner.subject = owner;
  return { name: { text, at: { ...at, property: text } }, type, nullable, annotations, marks };
}

function readType(scanner: Scanner): PropertyType {
  if (scanner.takeKeyword("enum")) return readEnum(scanner);
  if (scanner.takeKeyword("Vector")) {
    scanner.requireSymbol("(", '"(" and the size of the vector');
    const size = readInteger(scanner, "the size of a vector", 1, MAX_VECTOR_SIZE);
    scanner.requireSymbol(")");
    return { form: "vector", size };
  }
  if (scanner.takeSymbol("[")) {
    const at = scanner.place();
    const scalar = readScalar(scanner, "a scalar type as the list's element");
    if (scalar === "Blob") throw schemaError(at, "a list cannot hold Blob values");
    scanner.requireSymbol("]");
    return { form: "list", scalar };
  }
  const what = `a type (${SCALARS.join(", ")}, [scalar], enum(...) or Vector(n))`;
  return { form: "scalar", scalar: readScalar(scanner, what) };
}

function readScalar(scanner: Scanner, what: string): Scalar {
  const word = scanner.peek(TYPE_NAME);
  const scalar = SCALARS.find((name) => name === word);
  if (scalar === undefined) throw scanner.expected(what, [...SCALARS, "Vector", "enum"]);
  scanner.take(TYPE_NAME);
  return scalar;
}

function readEnum(scanner: Scanner): PropertyType {
  scanner.requireSymbol("(", '"(" and the members of the enum');
  const members = new Set<string>();
  do {
    const { text, at } = readWord(scanner, ENUM_MEMBER, "an enum member (letters, digits, _ and -)");
    if (members.has(text)) throw schemaError(at, `the enum lists ${quote(text)} twice`);
    members.add(text);
  } while (scanner.takeSymbol(","));
  scanner.requireSymbol(")", '"," or ")"');
  return { form: "enum", members: [...members].sort() };
}

function peekRule(scanner: Scanner): ConstraintSyntax["rule"] | undefined {
  const name = scanner.peek(AT_NAME)?.slice(1);
  return name === "range" || name === "check" ? name : TUPLE_RULES.find((rule) => rule === name);
}

function readConstraint(scanner: Scanner, rule: ConstraintSyntax["rule"]): ConstraintSyntax {
  const at = scanner.place();
  scanner.take(AT_NAME);
  scanner.requireSymbol("(", `"(" and what @${rule} applies to`);
  if (rule !== "range" && rule !== "check") {
    const fields = readList(scanner, () => readWord(scanner, FIELD, "a property name, @src or @dst"));
    scanner.requireSymbol(")", '"," or ")"');
    return { rule, at, fields };
  }
  const property = readWord(scanner, NAME, `the name of the property that @${rule} applies to`);
  scanner.requireSymbol(",");
  if (rule === "check") {
    const pattern = takeString(scanner);
    if (pattern === undefined) throw scanner.expected("a pattern in double quotes");
    scanner.requireSymbol(")");
    return { rule, at, property, pattern };
  }
  const min = scanner.take(NUMBER);
  scanner.requireSymbol("..", "bounds in plain decimals, such as 0..9.5, 1.. or ..100");
  const max = scanner.take(NUMBER);
  scanner.requireSymbol(")", max === undefined ? 'a plain decimal or ")"' : '")"');
  return { rule, at, property, min, max };
}

function readAnnotation(scanner: Scanner): AnnotationSyntax {
  const { text, at } = readWord(scanner, AT_NAME, "an annotation (@ and a name with a lower-case first letter)");
  const name = text.slice(1);
  if (name === "card") throw schemaError(at, "@card is written once, straight after an edge's target type");
  if (!scanner.takeSymbol("(")) return { name, at, options: [] };
  const value = readLiteral(scanner, NAME, "a string, a number or a name");
  const options = new Map<string, [Word, Literal]>();
  while (scanner.takeSymbol(",")) {
    const option = readWord(scanner, NAME, `an option of ${text}${didYouMean(text, RULES)}, written name=value`);
    if (options.has(option.text)) throw schemaError(option.at, `${text} sets ${quote(option.text)} twice`);
    // A mistyped constraint reads as an annotation, until its second field.
    if (!scanner.takeSymbol("="))
      throw schemaError(scanner.place(), `expected "=" after an option of ${text}${didYouMean(text, RULES)}`);
    options.set(option.text, [option, readLiteral(scanner, BOOLEAN, "a string, a number, true or false")]);
  }
  scanner.requireSymbol(")", '"," or ")"');
  return { name, at, value, options: [...options.values()] };
}

function readLiteral(scanner: Scanner, names: RegExp, what: string): Literal {
  const string = takeString(scanner);
  if (string !== undefined) return { form: "string", ...string };
  if (scanner.peek(NUMBER) !== undefined) return { form: "number", ...readWord(scanner, NUMBER, what) };
  return { form: "name", ...readWord(scanner, names, what) };
}

function takeString(scanner: Scanner): Word | undefined {
  const at = scanner.place();
  const text = scanner.takeString();
  return text === undefined ? undefined : { text, at };
}

function readInteger(scanner: Scanner, what: string, min: number, max: number): number {
  const { text, at } = readWord(scanner, INTEGER, `a whole number as ${what}`);
  const value = Number(text);
  if (value < min || value > max) throw schemaError(at, `${what} must be from ${min} to ${max}`);
  return value;
}

function readTypeName(scanner: Scanner): Word {
  return readWord(scanner, TYPE_NAME, "a type name (capital first letter)");
}

function readWord(scanner: Scanner, shape: RegExp, what: string): Word {
  const at = scanner.place();
  return { text: scanner.require(shape, what), at };
}

function readList(scanner: Scanner, readItem: (scanner: Scanner) => Word): Word[] {
  const items = [readItem(scanner)];
  while (scanner.takeSymbol(",")) items.push(readItem(scanner));
  return items;
}
