import { badRequest, type GraphfeedError } from "../../../feed/errors.js";
import {
  type Json,
  JsonReader,
  JsonSyntaxError,
  MAX_RECORD_VALUES,
  UnexpectedText,
} from "../../../feed/values/json-reader.js";

export interface JsonRecord {
  readonly line: number;
  readonly json: Json;
}

export const NOT_JSONL = "; a JSON array is not JSONL, but jq -c '.[]' turns it into that";

const SPREAD_BATCH = 1024;
const SPREAD_UNITS = 256 << 10;

/** Undefined for a blank line. */
export function lineRecord(line: number, text: string): JsonRecord | undefined {
  const reader = new JsonReader(text, MAX_RECORD_VALUES);
  if (reader.atEnd()) return undefined;
  try {
    const json = reader.value();
    if (!reader.atEnd()) throw new UnexpectedText("more text follows the record", reader.offset);
    return { line, json };
  } catch (error) {
    if (!(error instanceof JsonSyntaxError)) throw error;
    throw located(error, line, text, 0, error instanceof UnexpectedText ? adviceFor(text, error.offset) : "");
  }
}

function adviceFor(text: string, offset: number): string {
  const rest = text.slice(offset, offset + 16);
  if (text.trimStart().startsWith("[")) return NOT_JSONL;
  if (/^(NaN|-?Infinity)/.test(rest)) return "; a graph holds only finite numbers, so write null";
  if (/^(\/[/*]|#|```)/.test(rest)) return "; JSONL has no comments and no Markdown, so remove it";
  if (/^[\]}]/.test(rest) && text.slice(0, offset).trimEnd().endsWith(",")) return "; remove the comma before it";
  return "; each line holds one whole JSON object";
}

/** JSON values one after another, each on any number of lines. */
export function* spreadRecords(data: string): Generator<Iterable<JsonRecord>> {
  const text = data.replace(/^\uFEFF/, "").replace(/\r\n?/g, "\n");
  const reader = new JsonReader(text, MAX_RECORD_VALUES);
  let line = 1;
  let lineStart = 0;
  let lineEnd = text.indexOf("\n");
  const advance = (offset: number): number => {
    for (; lineEnd >= 0 && lineEnd < offset; lineEnd = text.indexOf("\n", lineStart)) {
      line++;
      lineStart = lineEnd + 1;
    }
    return line;
  };
  while (!reader.atEnd()) {
    const batch: JsonRecord[] = [];
    const end = reader.offset + SPREAD_UNITS;
    try {
      while (batch.length < SPREAD_BATCH && reader.offset < end && !reader.atEnd())
        batch.push({ line: advance(reader.offset), json: reader.value() });
    } catch (error) {
      // One of the records before it may hold the first fault.
      yield batch;
      throw error instanceof JsonSyntaxError ? located(error, advance(error.offset), text, lineStart, "") : error;
    }
    yield batch;
  }
}

function located(
  error: JsonSyntaxError,
  line: number,
  text: string,
  lineStart: number,
  advice: string,
): GraphfeedError {
  // Columns count characters, and the second half of a surrogate pair is not one.
  const column = text.slice(lineStart, error.offset).replace(/[\uDC00-\uDFFF]/g, "").length + 1;
  return badRequest(`line ${line}, column ${column}: ${error.message}${advice}`, { input_error: { line, column } });
}
