import { badRequest, quote } from "../../../feed/errors.js";
import { didYouMean } from "../../../feed/suggest.js";

export type LoadMode = "append" | "merge" | "overwrite" | "upsert";

const SPELLINGS = new Map<string, LoadMode>([
  ["append", "append"],
  ["merge", "merge"],
  ["overwrite", "overwrite"],
  ["upsert", "upsert"],
  ["insert", "append"],
  ["replace", "merge"],
]);

export function loadMode(text: string): LoadMode {
  const mode = SPELLINGS.get(text);
  if (mode === undefined)
    throw badRequest(
      `mode must be append, merge, overwrite or upsert, not ${quote(text)}${didYouMean(text, SPELLINGS.keys())}`,
    );
  return mode;
}
