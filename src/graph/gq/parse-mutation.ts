import { overLimit, quote } from "../../../feed/errors.js";
import { didYouMean } from "../../../feed/suggest.js";
import { parseArgument, parseCondition, parseLiteral } from "../../../feed/gq/condition.js";
import { SCALARS, type PropertyType, type Scalar } from "../schema/definition.js";
import { schemaError } from "../../../feed/gq/place.js";
import { Scanner } from "../../../feed/gq/scanner.js";
import { skipSettings } from "./parse-statement.js";
import type { Declaration, Edit, Operand } from "./syntax.js";

const NAME = /[a-z_]\w*/y;
const NUMBER = /-?\d+(\.\d+)?/y;
const VERBS = ["insert", "update", "delete"] as const;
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
    while (this.scanner.take(/@(description|instruction)\b/y) !== undefined) parseArgument(this.scanner);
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
    const where = parseCondition(scanner, {
      field: () => scanner.require(/@?[a-z_]\w*/y, "a property's name"),
      operand: () => this.operand(),
    });
    return { verb, place, line, type, assignments, where };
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
    return { form: "literal", place, json: parseLiteral(scanner, NUMBER) };
  }
}
