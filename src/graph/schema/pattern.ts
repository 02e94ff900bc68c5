/** A `@check` pattern is an unanchored search in the dialect of Rust's `regex` crate. */
import { badRequest, type GraphfeedError, hasCode, quote } from "../../../feed/errors.js";
import { translatePattern } from "./pattern-dialect.js";
import { matchSome, MAX_PATTERN_SECONDS } from "./pattern-threads.js";

export interface Mismatch {
  readonly index: number;
  readonly cause: string;
}

export class Pattern {
  private readonly expression: string;

  /** One that is invalid, or that the engine would read differently, is a `bad_request`: here, or at its first use. */
  constructor(private readonly text: string) {
    try {
      this.expression = translatePattern(text);
    } catch (error) {
      throw hasCode(error, "bad_request") ? this.refusal(error.message) : error;
    }
  }

  async compile(): Promise<void> {
    if ((await this.firstMismatch([])) !== undefined)
      throw this.refusal(`it takes more than ${MAX_PATTERN_SECONDS} seconds to compile`);
  }

  async firstMismatch(values: readonly string[]): Promise<Mismatch | undefined> {
    let index = 0;
    do {
      const outcome = await matchSome(this.expression, values.slice(index));
      if (outcome.why === "invalid") throw this.refusal(explain(outcome.description, outcome.fragment));
      index += outcome.matched;
      if (outcome.why === "paused") continue;
      const fault = outcome.why === "slow" ? `takes more than ${MAX_PATTERN_SECONDS} seconds to` : "does not";
      return { index, cause: `${quote(values[index] ?? "")} ${fault} match @check ${quote(this.text)}` };
    } while (index < values.length);
    return undefined;
  }

  private refusal(cause: string): GraphfeedError {
    return badRequest(`the pattern ${quote(this.text)} is refused: ${cause}`);
  }
}

/** The engine's full message quotes the translation, which the author never wrote. */
function explain(description: string, fragment: string): string {
  if (/^\\p/i.test(fragment)) return `${fragment} is not a known class; use a name such as \\p{Lu} or \\p{Greek}`;
  return description === "invalid repeat count" ? "counts, multiplied when nested, may not exceed 1000" : description;
}
