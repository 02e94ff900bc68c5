/**
 * Rewrites a pattern from the dialect of Rust's `regex` crate into RE2's. The two look alike, but RE2 reads `\d`,
 * `\w` and `\s` as ASCII, and takes `&&`, `\<` and a stray `{` as plain text. So nothing is copied through unread:
 * every construct is either spelled out for RE2 or refused. Only `\b` and `\B` differ, by knowing ASCII words alone.
 */

import { badRequest } from "../../../feed/errors.js";

/** One character, or a set of them spelled as the inside of a bracketed class. */
type Item = { readonly code: number } | { readonly set: string };

const MAX_NESTING = 250;
/** `\W` in a class is spelled out in thousands of characters. */
const MAX_TRANSLATION = 8 << 20;
const WORD_SET = String.raw`\p{Alphabetic}\p{M}\p{Nd}\p{Pc}\x{200c}\x{200d}`;
const SETS = new Map([
  ["d", String.raw`\p{Nd}`],
  ["D", String.raw`\P{Nd}`],
  ["s", String.raw`\p{White_Space}`],
  ["S", String.raw`\P{White_Space}`],
  ["w", WORD_SET],
]);
const CONTROLS = new Map([
  ["a", 0x07],
  ["t", 0x09],
  ["n", 0x0a],
  ["v", 0x0b],
  ["f", 0x0c],
  ["r", 0x0d],
]);
const ASCII_CLASS = /\[:\^?(?:alnum|alpha|ascii|blank|cntrl|digit|graph|lower|print|punct|space|upper|word|xdigit):\]/y;
const HEX_ESCAPE = /[xuU]\{[\da-fA-F]+\}|x[\da-fA-F]{2}|u[\da-fA-F]{4}|U[\da-fA-F]{8}/y;

export function translatePattern(pattern: string): string {
  return new Translator(pattern).translate();
}

class Translator {
  private offset = 0;
  private readonly groupNames = new Set<string>();

  constructor(private readonly pattern: string) {}

  translate(): string {
    const translation = this.alternatives(0);
    if (this.offset < this.pattern.length) throw badRequest('a ")" closes no group');
    if (translation.length > MAX_TRANSLATION) throw badRequest("it is too large");
    return translation;
  }

  private alternatives(depth: number): string {
    if (depth > MAX_NESTING) throw badRequest(`groups nest more than ${MAX_NESTING} deep`);
    let translation = "";
    while (this.offset < this.pattern.length && !this.sees(/\)/y)) {
      translation += this.take(/\|/y) ?? this.flags(/\(\?[a-zA-Z-]+\)/y) ?? this.repeated(this.atom(depth));
    }
    return translation;
  }

  private repeated(atom: string): string {
    let translation = atom;
    for (let count = 0; this.sees(/[*+?{]/y); count++) {
      const operator = this.take(/(?:[*+?]|\{\s*\d+\s*(?:,(?:\s*\d+\s*)?)?\})\??/y);
      if (operator === undefined) throw badRequest('"{" must start a count: {2}, {2,} or {2,5}; escape a literal one');
      const [min = 0, max = min] = operator.match(/\d+/g)?.map(Number) ?? [];
      if (min > max) throw badRequest(`the count ${operator} runs backwards`);
      if (max > 1000) throw badRequest("a count may not exceed 1000");
      // RE2 refuses one repetition straight after another, and reads a count with spaces or leading zeros as text.
      if (count > 0) translation = `(?:${translation})`;
      translation += operator.replace(/\s/g, "").replace(/\d+/g, (digits) => String(Number(digits)));
    }
    return translation;
  }

  private atom(depth: number): string {
    if (this.sees(/[*+?{]/y)) throw badRequest(`"${this.next()}" has nothing to repeat; escape a literal one`);
    if (this.sees(/\(/y)) return this.group(depth);
    if (this.take(/\[/y)) return this.bracketedClass();
    if (this.sees(/\\[<>]|\\b\{[a-zA-Z-]/y)) throw badRequest("one-sided word boundaries are not supported; use \\b");
    if (this.take(/\\W/y)) return `[^${WORD_SET}]`;
    const shared = this.take(/[.^$]|\\[AzbB]/y);
    if (shared !== undefined) return shared;
    const item = this.item();
    return "set" in item ? `[${item.set}]` : spell(item.code);
  }

  private group(depth: number): string {
    if (this.sees(/\(\?<?[=!]/y)) throw badRequest("look-around is not supported");
    const name = this.take(/\(\?P?<[\p{L}_][\p{L}\p{N}_.[\]]*>/uy)?.replace(/^.*<|>$/g, "");
    let opening = "(?:";
    if (name === undefined) {
      const flagged = this.flags(/\(\?[a-zA-Z-]*:/y);
      if (flagged !== undefined) opening = flagged;
      else if (!this.take(/\((?!\?)/y)) throw badRequest('"(?" must start (?:...), (?<name>...) or flags such as (?i)');
    } else {
      if (this.groupNames.has(name)) throw badRequest(`two groups are named ${name}`);
      this.groupNames.add(name);
    }
    const inside = this.alternatives(depth + 1);
    if (!this.take(/\)/y)) throw badRequest('a group is never closed with ")"');
    return `${opening}${inside})`;
  }

  private flags(shape: RegExp): string | undefined {
    const text = this.take(shape);
    if (text === undefined) return undefined;
    const flags = text.slice(2, -1);
    if (!/^[imsUu]*(?:-[imsU]+)?$/.test(flags) || /(\w).*\1/.test(flags)) {
      throw badRequest(`the flags in ${text} are not supported; use i, m, s and U, each at most once`);
    }
    // Unicode is always on, and RE2 has no flag for it.
    return text === "(?u)" ? "" : text.replace("u", "");
  }

  private bracketedClass(): string {
    const negation = this.take(/\^/y) ?? "";
    // At the start of a class, these are plain characters.
    let inside = (this.take(/-+|\]/y) ?? "").replace(/./g, "\\$&");
    while (!this.take(/\]/y)) {
      if (this.sees(/&&|--|~~/y)) {
        throw badRequest("class operations (&&, --, ~~) are not supported; list the ranges, or escape the characters");
      }
      inside += this.take(ASCII_CLASS) ?? this.classMember();
    }
    return `[${negation}${inside}]`;
  }

  private classMember(): string {
    if (this.sees(/\[/y)) throw badRequest('nested classes are not supported; escape a literal "["');
    const first = this.item();
    if (!this.take(/-(?![\]-])/y)) return "set" in first ? first.set : spell(first.code);
    const last = this.item();
    if ("set" in first || "set" in last) throw badRequest('a range needs one character at each end; escape the "-"');
    if (first.code > last.code) throw badRequest("a range in a class runs backwards");
    return `${spell(first.code)}-${spell(last.code)}`;
  }

  private item(): Item {
    // Only a class asks for an item without knowing that one is left.
    if (this.offset === this.pattern.length) throw badRequest('a class is never closed with "]"');
    return this.take(/\\/y) ? this.escape() : character(this.next().codePointAt(0));
  }

  private escape(): Item {
    const hex = this.take(HEX_ESCAPE);
    if (hex !== undefined) return character(parseInt(hex.slice(1).replace(/[{}]/g, ""), 16));
    const unicodeClass = this.take(/[pP](?:[A-Z]|\{\w+\})/y);
    if (unicodeClass !== undefined) return { set: `\\${unicodeClass}` };

    const letter = this.next();
    if (letter === "") throw badRequest("it ends in a lone backslash");
    const set = letter === "W" ? nonWordSet() : SETS.get(letter);
    if (set !== undefined) return { set };
    const control = CONTROLS.get(letter);
    if (control !== undefined) return { code: control };
    if (/\d/.test(letter)) throw badRequest("back-references and octal escapes are not supported");
    if (/[pP]/.test(letter)) throw badRequest(`\\${letter} takes a plain name, such as \\p{Lu} or \\p{Greek}`);
    if (/[^\p{ASCII}]|[a-zA-Z<>]/u.test(letter)) throw badRequest(`\\${letter} is not a valid escape here`);
    return { code: letter.charCodeAt(0) };
  }

  private next(): string {
    return this.take(/./suy) ?? "";
  }

  private sees(shape: RegExp): boolean {
    shape.lastIndex = this.offset;
    return shape.test(this.pattern);
  }

  private take(shape: RegExp): string | undefined {
    shape.lastIndex = this.offset;
    const text = shape.exec(this.pattern)?.[0];
    this.offset += text?.length ?? 0;
    return text;
  }
}

function character(code: number | undefined): Item {
  if (code === undefined || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff)) {
    throw badRequest("it names a code point that is not a Unicode character");
  }
  return { code };
}

function spell(code: number): string {
  return `\\x{${code.toString(16)}}`;
}

let nonWordRanges: string | undefined;

/** RE2 cannot negate a union inside a class, so `\W` in `[^\W_]` has to be listed range by range. */
function nonWordSet(): string {
  if (nonWordRanges !== undefined) return nonWordRanges;
  const word = /[\p{Alphabetic}\p{M}\p{Nd}\p{Pc}\p{Join_Control}]/u;
  let ranges = "";
  let start = 0;
  for (let code = 0; code <= 0x10ffff; code++) {
    if (!word.test(String.fromCodePoint(code))) continue;
    if (start < code) ranges += `${spell(start)}-${spell(code - 1)}`;
    start = code + 1;
  }
  nonWordRanges = `${ranges}${spell(start)}-${spell(0x10ffff)}`;
  return nonWordRanges;
}
