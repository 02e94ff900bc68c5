import { type Document, isMap, isNode, isScalar, isSeq, LineCounter, parseDocument, type Scalar, visit } from "yaml";
import type { Static, TSchema } from "../../connectors/typebox/typebox.js";
import { badRequest, type GraphfeedError, messageOf } from "../../feed/errors.js";
import { shapeCheck } from "./shape-check.js";

/** What comes along with text that is copied from a page or a chat. */
const PASTED = [
  [/^```/, "this is a Markdown fence; remove it, and the one at the end"],
  [
    /(?<=^|:|^-|\n *)[\u00a0\u202f\u200b]|[\u00a0\u202f\u200b](?=$|#)/,
    "this is a non-breaking or invisible space; type a plain one",
  ],
  [
    /^[“”„‘’].*[“”‘’]$/s,
    'this is a typographic quote; type a plain " instead, or put plain quotes around it if it is meant',
  ],
] as const;

/** A YAML document whose faults are reported by line. No message repeats a value, which may be a secret. */
export class YamlFile {
  private readonly lines = new LineCounter();
  private readonly document: Document;

  constructor(text: string) {
    const source = text.replace(/\r\n?/g, "\n");
    this.document = parseDocument(source, {
      lineCounter: this.lines,
      prettyErrors: false,
      merge: true,
    });
    this.refusePasted(source);
    const [error] = this.document.errors;
    if (error === undefined) return;
    const line = text.split(/\r\n?|\n/)[this.lines.linePos(error.pos[0]).line - 1] ?? "";
    const advice = /[{[][^"']*\$\{/.test(line) ? '; inside { } or [ ], put a variable in quotes: "${NAME}"' : "";
    const fault = error.code.toLowerCase().replaceAll("_", " ");
    throw this.errorAt(error.pos[0], `this is not valid YAML (${fault})${advice}`);
  }

  /** Replaces each `${NAME}` after parsing, so that a variable's text can never change the document's structure. */
  expand(environment: Readonly<Record<string, string | undefined>>): void {
    visit(this.document, {
      Scalar: (key, node: Scalar) => {
        const written = node.value;
        if (key === "key" || typeof written !== "string") return;
        const expanded = written.replace(/\$?\$\{(\w+)\}/g, (whole, name: string) => {
          const value = whole.startsWith("$$")
            ? whole.slice(1)
            : Object.hasOwn(environment, name)
              ? environment[name]
              : undefined;
          if (value === undefined)
            throw this.errorAt(node.range?.[0] ?? 0, `the environment variable ${name} is not set`);
          return value;
        });
        const typed = node.type === "PLAIN" && /^(true|false|0|[1-9]\d{0,8})$/.test(expanded);
        node.value = typed ? JSON.parse(expanded) : expanded;
      },
    });
  }

  read<T extends TSchema>(shape: T): Static<T> {
    let value: unknown;
    try {
      value = this.document.toJS() ?? {};
    } catch (error) {
      throw this.errorAt(0, messageOf(error));
    }
    const mismatch = shapeCheck(shape)(value);
    if (mismatch !== undefined) throw this.error(mismatch.path, mismatch.cause);
    return value as Static<T>;
  }

  /** An error at the deepest part of the path that the document has. */
  error(path: readonly string[], cause: string): GraphfeedError {
    let node: unknown = this.document.contents;
    let offset = 0;
    for (const step of path) {
      const pair = isMap(node) ? node.items.find(({ key }) => isScalar(key) && String(key.value) === step) : undefined;
      node = isSeq(node) ? node.items[Number(step)] : pair?.value;
      const marked = pair?.key ?? node;
      if (isNode(marked)) offset = marked.range?.[0] ?? offset;
    }
    return this.errorAt(offset, cause);
  }

  /** YAML takes these as part of a name, so a policy's `[main, “prod”]` would leave prod unprotected in silence. */
  private refusePasted(source: string): void {
    visit(this.document, {
      Scalar: (_, { type, range }: Scalar) => {
        const [start = 0, end = 0] = type === "PLAIN" ? (range ?? []) : [];
        for (const [pattern, cause] of PASTED) {
          const at = source.slice(start, end).search(pattern);
          if (at >= 0) throw this.errorAt(start + at, cause);
        }
      },
    });
  }

  private errorAt(offset: number, cause: string): GraphfeedError {
    const { line, col: column } = this.lines.linePos(offset);
    return badRequest(`line ${line}, column ${column}: ${cause}`, { input_error: { line, column } });
  }
}
