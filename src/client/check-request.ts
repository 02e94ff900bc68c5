/**
 * JavaScript has no compiler to catch `dryRun` for `dry_run`, and the call would then really merge. Keys that resemble
 * none of ours pass, since programs spread one answer into the next request.
 */
import { badRequest, quote } from "../../feed/errors.js";
import { didYouMean } from "../../feed/suggest.js";

const LISTS = ["kind", "type", "op", "id", "where", "include", "exclude", "type_names", "key"];
/** Read as false, these would write. */
const GUARDS = ["dry_run", "as_commit"];
const KEYS = new Set([
  ...LISTS,
  ...GUARDS,
  ...["branch", "from", "to", "source", "target", "name", "from_commit", "start", "cursor", "until", "wait"],
  ...["limit", "page_token", "listing", "vectors", "int64", "changed", "schema_changes", "on_gap", "types", "cursors"],
  ...[
    "summary",
    "details",
    "images_as_text",
    "delete_branch",
    "mode",
    "max_deletes",
    "onProgress",
    "query",
    "params",
    "if_commit",
    "schema_source",
  ],
  ...["allow_data_loss", "actor", "on_duplicate_key", "on_null_key", "assume_unique_keys"],
]);

/** One name may stand for a list of it. */
export function checked<R extends object>(request: R): R {
  const given: unknown = request;
  if (typeof given !== "object" || given === null)
    throw badRequest("give the request as an object, such as { branch }");
  let result = request;
  for (const [key, value] of Object.entries<unknown>({ ...given })) {
    if (value === undefined || value === null) continue;
    if (key === "mask") throw badRequest("only a sink can mask; here, leave the property out with exclude");
    const hint = KEYS.has(key) ? "" : hintFor(key);
    if (hint !== "") throw badRequest(`unknown key ${quote(key)}${hint}`);
    if (GUARDS.includes(key) && typeof value !== "boolean") throw badRequest(`${key} must be true or false`);
    if (!LISTS.includes(key) || Array.isArray(value)) continue;
    if (typeof value !== "string") throw badRequest(`${key} must be a list of names`);
    result = { ...result, [key]: [value] };
  }
  return result;
}

/** `into` is the command line's word, and `changes` is in answers. */
function hintFor(key: string): string {
  const meant = key === "into" ? "target" : key.replace(/(?<=[a-z])-?([A-Z])|-/g, "_$1").toLowerCase();
  if (KEYS.has(meant)) return ` (did you mean ${quote(meant)}?)`;
  return key === "changes" ? "" : didYouMean(key, KEYS, 1);
}
