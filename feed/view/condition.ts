/** One `where` of a view: `<Type>: <condition>`, in GQ's language with any column's name. */
import { badRequest, GraphfeedError, listed, quote } from "../errors.js";
import { type Comparison, parseCondition, parseLiteral, type Predicate } from "../gq/condition.js";
import { compared, joined, negated, type Test } from "../gq/logic.js";
import { type Place, schemaError } from "../gq/place.js";
import { Scanner } from "../gq/scanner.js";
import { item } from "../item.js";
import type { EntityType, Property, Row } from "../source.js";
import { didYouMean } from "../suggest.js";
import { type Column, isNull } from "../values/column.js";
import type { Json } from "../values/json-reader.js";
import { NULL, STRING, typeText, type Value, type ValueType } from "../values/value-type.js";
import { comparableOf } from "./comparable.js";

const MAX_LENGTH = 64 << 10;
const NAME = /@?[\p{L}_][\p{L}\p{M}\p{N}_]*|`([^`]|``)+`/uy;
const NUMBER = /-?\d+(\.\d+)?([eE][+-]?\d+)?/y;
const ENDPOINTS = [
  ["from", "@src"],
  ["to", "@dst"],
];

export type RowTest = (row: Row) => boolean;

/** A property's name, and then the way down to a field of a struct. */
type Path = readonly [string, ...string[]];

interface Literal {
  readonly place: Place;
  readonly json: Json;
}

/** What a path stands for in one type. */
interface Term {
  readonly type: ValueType;
  /** Undefined where the value is null. */
  readonly column?: (row: Row) => Column | undefined;
}

export class Condition {
  /** Undefined where it was left out. */
  readonly typeName: string | undefined;
  /** The names that its paths begin with, each once. */
  readonly names: readonly string[];
  private readonly predicate: Predicate<Path, Literal>;

  constructor(readonly text: string) {
    if (text.length > MAX_LENGTH) throw badRequest(`a where condition may have at most ${MAX_LENGTH} characters`);
    const [prefix = "", typeName] = /^([^:"'`]*):/.exec(text) ?? [];
    this.typeName = typeName?.trim();
    // Blanks take the place of the prefix, so that an error's column is one of the whole text.
    const scanner = new Scanner(prefix.replace(/./gu, " ") + text.slice(prefix.length), "condition");
    const names = new Set<string>();
    const name = (): string => {
      const word = scanner.require(NAME, "a property's name, in backticks if it is not one word");
      return word.startsWith("`") ? word.slice(1, -1).replaceAll("``", "`") : word;
    };
    const field = (): Path => {
      const path: [string, ...string[]] = [name()];
      while (scanner.takeSymbol(".")) path.push(name());
      names.add(path[0]);
      return path;
    };
    const operand = (): Literal => ({ place: scanner.place(), json: parseLiteral(scanner, NUMBER) });
    this.predicate = this.quoting(() => {
      const predicate = parseCondition(scanner, { field, operand });
      if (!scanner.atEnd()) throw scanner.expected("and, or, or the end of the condition");
      return predicate;
    });
    this.names = [...names];
  }

  /** The properties that have its names. */
  propertiesIn({ properties }: EntityType): (Property | undefined)[] {
    return this.names.map((wanted) => properties.find(({ name }) => name === wanted));
  }

  /** Refuses a name that stands for nothing. `properties` has one entry for each of its names. */
  requireNames(type: EntityType, properties: readonly (Property | undefined)[]): void {
    const unknown = this.names.find((name, index) => properties[index] === undefined && !isBuiltIn(type, name));
    if (unknown === undefined) return;
    const known = type.properties.map(({ name }) => name);
    throw badRequest(
      `where ${quote(this.text)}: ${type.name} has no property ${quote(unknown)}${didYouMean(unknown, known)}; it has ${listed(known)}`,
      { reason: "no_such_property" },
    );
  }

  /** A name without a property is null in every row, unless it is that of the id or of an endpoint. */
  compile(type: EntityType, properties: readonly (Property | undefined)[]): RowTest {
    const build = (predicate: Predicate<Path, Literal>): Test<Row> => {
      if (predicate.form === "not") return negated(build(predicate.part));
      if ("parts" in predicate) return joined(predicate.form, predicate.parts.map(build));
      const { field, place } = predicate;
      const term = termOf(type, field, properties[this.names.indexOf(field[0])], place);
      if (predicate.form !== "null") return comparison(predicate.form, term, predicate.operand, field, place);
      const { column } = term;
      return (row) => column !== undefined && column(row) === undefined;
    };
    const test = this.quoting(() => build(this.predicate));
    return (row) => test(row) === true;
  }

  private quoting<T>(work: () => T): T {
    try {
      return work();
    } catch (error) {
      if (!(error instanceof GraphfeedError)) throw error;
      const message = `where ${quote(this.text)}: ${error.message.replace(/^line 1, /, "")}`;
      throw badRequest(message, { ...error.details, reason: "bad_condition" });
    }
  }
}

/** Whether a name means the id or an endpoint, in a type that has no property of that name. */
export function isBuiltIn({ kind }: EntityType, name: string): boolean {
  return name === "id" || name === "@id" || (kind === "edge" && ENDPOINTS.flat().includes(name));
}

/** The term of the id has no column. */
function termOf(type: EntityType, [name, ...nested]: Path, property: Property | undefined, place: Place): Term {
  if (property === undefined && !isBuiltIn(type, name)) return { type: NULL, column: () => undefined };
  let valueType = property?.type ?? STRING;
  const steps = nested.map((field) => {
    const fields = valueType.kind === "struct" ? valueType.fields : [];
    const step = fields.findIndex((candidate) => candidate.name === field);
    if (step < 0) throw schemaError(place, `${name} has no field ${quote(field)} in ${typeText(valueType)}`);
    valueType = item(fields, step).type;
    return step;
  });
  const end = ENDPOINTS.findIndex((names) => names.includes(name));
  if (property === undefined && end < 0) return { type: STRING };
  const index = property === undefined ? type.properties.length + end : type.properties.indexOf(property);
  const column = ({ columns, at }: Row): Column | undefined => {
    let found = item(columns, index);
    for (const step of steps) {
      if (isNull(found, at)) return undefined;
      found = item(found.children, step);
    }
    return isNull(found, at) ? undefined : found;
  };
  return { type: valueType, column };
}

function comparison(form: Comparison, { type, column }: Term, literal: Literal, path: Path, place: Place): Test<Row> {
  if (type.kind === "null") return () => undefined;
  const comparable = comparableOf(type);
  const isOfText = form === "contains" || form === "starts_with";
  const fits = type.kind === "list" ? form === "contains" : type.kind === "string" || !isOfText;
  if (comparable === undefined || !fits)
    throw schemaError(place, `${path.join(".")} has the type ${typeText(type)}, which cannot be tested with ${form}`);

  const { json } = literal;
  if (Array.isArray(json) !== (form === "in"))
    throw schemaError(literal.place, form === "in" ? "in takes a list, such as [1, 2]" : "only in takes a list");
  const read = (one: Json): Value => {
    const value = one === null ? null : comparable.literal(one);
    if (value === undefined) throw schemaError(literal.place, `${path.join(".")} takes ${comparable.takes}`);
    return value;
  };
  const valueOf = (row: Row): Value => {
    if (column === undefined) return row.id;
    const cells = column(row);
    return cells === undefined ? null : comparable.cell(cells, row.at);
  };
  return compared(form, valueOf, Array.isArray(json) ? json.map(read) : read(json));
}
