import { Scanner } from "../../../feed/gq/scanner.js";
import type { Statement } from "./syntax.js";

const NAME = /[a-z_]\w*/y;

/** Undefined for a text that is not a branch or commit statement. */
export function parseStatement(text: string): Statement | undefined {
  const scanner = new Scanner(text, "query");
  skipSettings(scanner);
  const statement = scanner.takeKeyword("branch")
    ? branchStatement(scanner)
    : scanner.takeKeyword("commit")
      ? commitStatement(scanner)
      : undefined;
  if (statement === undefined) return undefined;
  scanner.takeSymbol(";");
  if (!scanner.atEnd()) throw scanner.expected("the end, since a request holds one statement");
  return statement;
}

/** Omnigraph's lines `set <name> = <value>;` and `reset <name>;` tune its own engine, and mean nothing here. */
export function skipSettings(scanner: Scanner): void {
  while (scanner.peek(/(re)?set\b/y) !== undefined) {
    const assigns = scanner.take(/\w+/y) === "set";
    scanner.require(/[\w.]+/y, "a setting's name");
    if (assigns) scanner.requireSymbol("=");
    if (assigns && scanner.takeString() === undefined) scanner.require(/-?[\w.]+/y, "a setting's value");
    scanner.requireSymbol(";");
  }
}

function commitStatement(scanner: Scanner): Statement {
  const verb = scanner.require(/(publish|drop)\b/y, "publish or drop") === "drop" ? "commit drop" : "commit publish";
  return { verb, id: scanner.requireString("a commit id in quotes") };
}

function branchStatement(scanner: Scanner): Statement {
  const name = (): string =>
    scanner.takeString() ?? scanner.require(NAME, "a branch's name, in quotes unless it is one lower-case word");
  const into = (): string | undefined => (scanner.takeKeyword("into") ? name() : undefined);
  switch (
    scanner.require(/(create|delete|list|merge-base|merge|diff)\b/y, "create, delete, list, merge, merge-base or diff")
  ) {
    case "create": {
      const created = { verb: "branch create", name: name() } as const;
      if (!scanner.takeKeyword("from")) return created;
      if (!scanner.seesAfterWord('"') || !scanner.takeKeyword("commit")) return { ...created, from: name() };
      return { ...created, from_commit: scanner.requireString("a commit id in quotes") };
    }
    case "delete":
      return { verb: "branch delete", name: name() };
    case "list":
      return { verb: "branch list" };
    case "merge-base":
      return { verb: "branch merge-base", source: name(), target: into() };
    case "merge":
      return {
        verb: "branch merge",
        source: name(),
        target: into(),
        as_commit: scanner.takePhrase("as", "commit"),
        dry_run: scanner.takePhrase("dry", "run"),
      };
    default: {
      const source = name();
      const other = scanner.takeKeyword("to") ? { to: name() } : { target: into() };
      const page_token = scanner.takePhrase("after", "page")
        ? scanner.requireString("a page token in quotes")
        : undefined;
      const limit = scanner.takeKeyword("limit") ? Number(scanner.require(/\d+/y, "a number")) : undefined;
      return { verb: "branch diff", source, ...other, page_token, limit };
    }
  }
}
