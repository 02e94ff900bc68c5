import { overLimit, quote } from "../../../feed/errors.js";
import { didYouMean } from "../../../feed/suggest.js";
import { type Json, JsonNumber } from "../../../feed/values/json-reader.js";
import { SCALARS, type PropertyType, type Scalar } from "../schema/definition.js";
import { schemaError } from "../schema/place.js";
import { Scanner } from "../schema/scanner.js";
import { skipSettings } from "./parse-statement.js";
import type { Comparison, Declaration, Edit, Operand, Predicate } from "./syntax.js";

const NAME = /[a-z_]\w*/y;
const COMPARISONS: readonly Comparison[] = ["!=", "<=", ">=", "=", "<", ">", "in", "contains", "starts_with"];
const VERBS = ["insert", "update", "delete"] as const;
const MAX_NESTING = 64;
const MAX_BYTES = 32 << 20;

export const NO_READS = "graphfeed does not run GQ's read queries; read the data with export, diff or the change feed";

export function parseMutations(text: string): Declaration[] {
  const bytes = Buffer.byteLength(text);
  if (bytes > MAX_BYTES)
    throw overLimit(`GQ text is at most ${MAX_BYTES >> 20} MiB; load the data`, "query_bytes", MAX_BYTES, bytes);
  const scanner = new Scanner(text, "query");
  const declarations = new Map<string, Declaration>();
  skipSettings(scanner);
  do {
    const place = scanner.place();
    const declaration = new Parser(scanner).declaration();
    if (declarations.has(declaration.name)) throw schemaError(place, `there is a query ${declaration.name} already`);
    declarations.set(declaration.name, declaration);
    skipSettings(scanner);
  } while (!scanner.atEnd());
  return [...declarations.values()];
}

class Parser {
  private readonly params = new Map<string, { type: PropertyType; nullable: boolean }>();
  private readonly uses: Declaration["uses"][number][] = [];
  private nesting = 0;

  constructor(private readonly scanner: Scanner) {}

  declaration(): Declaration {
    const { scanner, params } = this;
    if (!scanner.takeKeyword("query")) throw scanner.expected("query, branch or commit", ["query", "branch", "commit"]);
    const name = scanner.require(/[A-Za-z_]\w*/y, "the query's name");
    scanner.requireSymbol("(");
    while (!scanner.takeSymbol(")")) {
      if (params.size > 0) scanner.requireSymbol(",", '"," or ")"');
      const place = scanner.place();
      const param = scanner.require(/\$[a-z_]\w*/y, "a parameter, such as $name").slice(1);
      if (params.has(param)) throw schemaError(place, `$${param} is declared twice`);
      scanner.requireSymbol(":");
      params.set(param, { type: this.type(), nullable: scanner.takeSymbol("?") });
    }
    this.annotations();
    const draft = this.draft();
    this.annotations();
    scanner.requireSymbol("{");
    const start = scanner.place();
    if (scanner.takeKeyword("match")) {
      scanner.skipBlock();
      return { name, params, uses: [], edits: [], reads: start };
    }
    const edits = [this.edit()];
    while (!scanner.takeSymbol("}")) edits.push(this.edit());
    const deletion = edits.find(({ verb }) => verb === "delete");
    if (deletion !== undefined && edits.some(({ verb }) => verb !== "delete"))
      throw schemaError(deletion.place, "a query that deletes cannot also insert or update");
    return { name, params, uses: this.uses, draft, edits };
  }

  private annotations(): void {
    while (this.scanner.take(/@(description|instruction)\b/y) !== undefined) this.called();
  }

  private called(): string {
    this.scanner.requireSymbol("(");
    const text = this.scanner.requireString("a string");
    this.scanner.requireSymbol(")");
    return text;
  }

  private draft(): Declaration["draft"] {
    const { scanner } = this;
    if (!scanner.takeKeyword("as")) return undefined;
    if (scanner.takeKeyword("commit")) return { kind: "unpublished" };
    if (!scanner.takePhrase("unattached", "branch")) throw scanner.expected("commit or unattached branch");
    return { kind: "unattached", on: scanner.takeKeyword("on") ? this.operand() : undefined };
  }

  private type(): PropertyType {
    const { scanner } = this;
    const scalar = (): Scalar => {
      const found = SCALARS.find((name) => scanner.takeKeyword(name));
      if (found === undefined) throw scanner.expected(`a type: ${SCALARS.join(", ")}`, [...SCALARS, "Vector"]);
      return found;
    };
    if (scanner.takeKeyword("Vector"))
      return { form: "vector", size: Number(scanner.require(/\(\s*\d+\s*\)/y, "(size)").slice(1, -1)) };
    if (!scanner.takeSymbol("[")) return { form: "scalar", scalar: scalar() };
    const list = { form: "list", scalar: scalar() } as const;
    scanner.requireSymbol("]");
    return list;
  }

  private edit(): Edit {
    const { scanner } = this;
    const place = scanner.place();
    const line = scanner.line();
    if (scanner.takeKeyword("match")) throw schemaError(place, NO_READS);
    const verb = VERBS.find((word) => scanner.takeKeyword(word));
    if (verb === undefined) throw scanner.expected("insert, update or delete", VERBS);
    const type = scanner.require(/[A-Za-z]\w*/y, "a type's name");
    if (verb === "update" && !scanner.takeKeyword("set")) throw scanner.expected("set");
    const assignments = verb === "delete" ? new Map<string, Operand>() : this.assignments();
    if (verb === "insert") return { verb, place, line, type, assignments };
    if (!scanner.takeKeyword("where")) throw scanner.expected("where");
    return { verb, place, line, type, assignments, where: this.joined("or") };
  }

  private assignments(): Map<string, Operand> {
    const { scanner } = this;
    const assignments = new Map<string, Operand>();
    scanner.requireSymbol("{");
    do {
      const place = scanner.place();
      const name = scanner.require(NAME, "a property's name");
      if (assignments.has(name)) throw schemaError(place, `${quote(name)} is assigned twice`);
      scanner.requireSymbol(":");
      assignments.set(name, this.operand());
      scanner.takeSymbol(",");
    } while (!scanner.takeSymbol("}"));
    return assignments;
  }

  private joined(form: "and" | "or"): Predicate {
    const part = (): Predicate => (form === "or" ? this.joined("and") : this.test());
    const first = part();
    const parts = [first];
    while (this.scanner.takeKeyword(form)) parts.push(part());
    return parts.length === 1 ? first : { form, parts };
  }

  private test(): Predicate {
    const { scanner } = this;
    const place = scanner.place();
    if (scanner.takeKeyword("not")) return { form: "not", part: this.nested(() => this.test()) };
    if (scanner.takeSymbol("(")) {
      const inner = this.nested(() => this.joined("or"));
      scanner.requireSymbol(")");
      return inner;
    }
    const field = scanner.require(/@?[a-z_]\w*/y, "a property's name");
    if (scanner.takeKeyword("is")) {
      const negated = scanner.takeKeyword("not");
      if (!scanner.takeKeyword("null")) throw scanner.expected("null");
      const isNull = { form: "null", place, field } as const;
      return negated ? { form: "not", part: isNull } : isNull;
    }
    const form = COMPARISONS.find((word) => (/^\w/.test(word) ? scanner.takeKeyword(word) : scanner.takeSymbol(word)));
    if (form === undefined) throw scanner.expected(`one of ${COMPARISONS.join(" ")}, or is`);
    return { form, place, field, operand: this.operand() };
  }

  private nested<T>(read: () => T): T {
    if (++this.nesting > MAX_NESTING)
      throw schemaError(this.scanner.place(), `this is nested more than ${MAX_NESTING} deep`);
    const result = read();
    this.nesting--;
    return result;
  }

  private operand(): Operand {
    const { scanner } = this;
    const place = scanner.place();
    const name = scanner.take(/\$\w+/y)?.slice(1);
    if (name !== undefined && !this.params.has(name))
      throw schemaError(place, `$${name} is not declared${didYouMean(name, this.params.keys())}`);
    if (name !== undefined) {
      this.uses.push({ name, place });
      return { form: "param", place, name };
    }
    if (scanner.take(/now\s*\(\s*\)/y) !== undefined) return { form: "now", place };
    if (!scanner.takeSymbol("[")) return { form: "literal", place, json: this.literal() };
    const json: Json[] = [];
    while (!scanner.takeSymbol("]")) {
      if (json.length > 0) scanner.requireSymbol(",", '"," or "]"');
      json.push(this.literal());
    }
    return { form: "literal", place, json };
  }

  private literal(): Json {
    const { scanner } = this;
    const number = scanner.take(/-?\d+(\.\d+)?/y);
    if (number !== undefined) return new JsonNumber(number.replace(/^(-?)0+(?=\d)/, "$1"));
    if (scanner.takeKeyword("date") || scanner.takeKeyword("datetime")) return this.called();
    if (scanner.takeKeyword("null")) return null;
    const flag = scanner.take(/(true|false)\b/y);
    return flag === undefined ? scanner.requireString("a value") : flag === "true";
  }
}
