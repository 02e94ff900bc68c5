import { quote, type GraphfeedError } from "../errors.js";
import { didYouMean } from "../suggest.js";
import { schemaError, type Place } from "./place.js";

const BLANK = /[ \t\r\n]+|\/\/[^\r\n]*/y;
const WORD = /@?\w+/y;
const PLAIN = /[^"\\]*/y;
const LINE_END = /\r\n?|\n/g;
const MAX_WORD = 1024;
const ESCAPES = new Map([
  ['"', '"'],
  ["\\", "\\"],
  ["n", "\n"],
  ["r", "\r"],
  ["t", "\t"],
]);

/**
 * Reads the text of a schema, a query or a condition on the parser's demand. There is no token list, because what a token is depends on
 * where it stands: `1-2` is one enum member, and `node` is a keyword only outside braces.
 */
export class Scanner {
  /** What errors are about until the parser moves on. */
  subject: Pick<Place, "typeName" | "property"> = {};
  private readonly source: string;
  private offset = 0;
  private counted = { offset: 0, line: 1 };

  constructor(
    source: string,
    private readonly what = "schema",
  ) {
    this.source = source.startsWith("\uFEFF") ? source.slice(1) : source;
  }

  /** Where the next token starts. */
  place(): Place {
    this.skipBlanks();
    return { source: this.source, offset: this.offset, ...this.subject };
  }

  /** The line of the next token. It counts on from the last call, so asking at every statement stays linear. */
  line(): number {
    const { source, offset } = this.place();
    const passed = source.slice(this.counted.offset, offset).match(LINE_END)?.length ?? 0;
    this.counted = { offset, line: this.counted.line + passed };
    return this.counted.line;
  }

  textSince({ offset }: Place): string {
    return this.source.slice(offset, this.offset);
  }

  atEnd(): boolean {
    this.skipBlanks();
    return this.offset === this.source.length;
  }

  /** The next token, if it fits `shape`, which has to be sticky. */
  peek(shape: RegExp): string | undefined {
    this.skipBlanks();
    return this.match(shape);
  }

  take(shape: RegExp): string | undefined {
    const text = this.peek(shape);
    if (text !== undefined && text.length > MAX_WORD)
      throw schemaError(this.place(), `a name or a number has at most ${MAX_WORD} characters`);
    this.offset += text?.length ?? 0;
    return text;
  }

  require(shape: RegExp, what: string): string {
    const text = this.take(shape);
    if (text === undefined) throw this.expected(what);
    return text;
  }

  sees(symbol: string): boolean {
    this.skipBlanks();
    return this.source.startsWith(symbol, this.offset);
  }

  /** Whether the token after the next word is `symbol`. */
  seesAfterWord(symbol: string): boolean {
    const start = this.offset;
    const seen = this.take(WORD) !== undefined && this.sees(symbol);
    this.offset = start;
    return seen;
  }

  takeSymbol(symbol: string): boolean {
    const seen = this.sees(symbol);
    if (seen) this.offset += symbol.length;
    return seen;
  }

  requireSymbol(symbol: string, what = quote(symbol)): void {
    if (!this.takeSymbol(symbol)) throw this.expected(what);
  }

  takeKeyword(keyword: string): boolean {
    return this.peek(WORD) === keyword && this.takeSymbol(keyword);
  }

  /** Once its first word is there, the rest must be. */
  takePhrase(first: string, second: string): boolean {
    if (!this.takeKeyword(first)) return false;
    if (!this.takeKeyword(second)) throw this.expected(second);
    return true;
  }

  requireString(what: string): string {
    const text = this.takeString();
    if (text === undefined) throw this.expected(what);
    return text;
  }

  /** A quoted string, with its escapes resolved. */
  takeString(): string | undefined {
    const start = this.place();
    if (!this.takeSymbol('"')) return undefined;
    let text = "";
    while (this.offset < this.source.length) {
      const plain = this.match(PLAIN) ?? "";
      if (!plain.isWellFormed()) throw schemaError(start, "this string holds half of a surrogate pair");
      text += plain;
      this.offset += plain.length;
      if (this.source.charAt(this.offset++) === '"') return text;
      if (this.offset < this.source.length) {
        const escaped = ESCAPES.get(this.source.charAt(this.offset));
        if (escaped === undefined) {
          throw schemaError(
            { ...start, offset: this.offset - 1 },
            String.raw`unknown escape; strings have only \" \\ \n \r and \t, so double a pattern's backslashes`,
          );
        }
        text += escaped;
        this.offset++;
      }
    }
    throw schemaError(start, "this string is never closed; end it with a double quote");
  }

  /** Passes over any tokens up to and including the brace that closes the open one. */
  skipBlock(): void {
    for (let depth = 1; depth > 0;) {
      if (this.atEnd()) throw this.expected('"}"');
      if (this.takeString() !== undefined) continue;
      const character = this.source.charAt(this.offset++);
      depth += Number(character === "{") - Number(character === "}");
    }
  }

  /** `known` are words that could stand here. */
  expected(what: string, known: readonly string[] = []): GraphfeedError {
    const hint = didYouMean(this.peek(WORD) ?? "", known);
    return schemaError(this.place(), `expected ${what}, found ${this.describeNext()}${hint}`);
  }

  private describeNext(): string {
    const word = this.peek(WORD);
    if (word !== undefined) return quote(word);
    const code = this.source.codePointAt(this.offset);
    if (code === undefined) return `the end of the ${this.what}`;
    const character = String.fromCodePoint(code);
    if (character === '"') return "a string";
    if (/[!-~]/.test(character)) return quote(character);
    // A no-break space or a curly quote looks right on screen; its number gives it away.
    return `${quote(character)} (U+${code.toString(16).toUpperCase().padStart(4, "0")})`;
  }

  private match(shape: RegExp): string | undefined {
    shape.lastIndex = this.offset;
    return shape.exec(this.source)?.[0];
  }

  private skipBlanks(): void {
    for (;;) {
      const blank = this.match(BLANK);
      if (blank !== undefined) {
        this.offset += blank.length;
      } else if (this.source.startsWith("/*", this.offset)) {
        const end = this.source.indexOf("*/", this.offset + 2);
        if (end < 0) {
          throw schemaError(
            { source: this.source, offset: this.offset },
            "this comment is never closed; end it with */",
          );
        }
        this.offset = end + 2;
      } else {
        return;
      }
    }
  }
}
