import { createRequire } from "node:module";
import type * as Engine from "re2js";
import { badRequest, messageOf, quote } from "../../../feed/errors.js";
import { translatePattern } from "./pattern-dialect.js";

/** Loading the engine takes about 10 ms, which a command whose schema has no `@check` should not pay. */
const load: (name: "re2js") => typeof Engine = createRequire(import.meta.url);

/**
 * Compiles a pattern in the dialect of Rust's `regex` crate into an unanchored search that takes linear time.
 * A pattern that is invalid, or that the engine would read differently, is a `bad_request`.
 */
export function compilePattern(pattern: string): (text: string) => boolean {
  const { RE2JS, RE2JSSyntaxException } = load("re2js");
  try {
    const compiled = RE2JS.compile(translatePattern(pattern));
    return (text) => compiled.test(text);
  } catch (error) {
    // The engine's full message quotes the translation, which the author never wrote.
    const cause = error instanceof RE2JSSyntaxException ? explain(error) : messageOf(error);
    throw badRequest(`the pattern ${quote(pattern)} is refused: ${cause}`);
  }
}

function explain(error: Engine.RE2JSSyntaxException): string {
  const fragment = error.getPattern() ?? "";
  if (/^\\p/i.test(fragment)) return `${fragment} is not a known class; use a name such as \\p{Lu} or \\p{Greek}`;
  const description = error.getDescription();
  return description === "invalid repeat count" ? "counts, multiplied when nested, may not exceed 1000" : description;
}
