/** The key as cursors are bound to it. A cursor holds only a digest of this text. */
import type { LanceColumn } from "../../connectors/lance/format/columns.js";
import { memberText } from "./key-names.js";
import { type KeyMember, keyOf, memberName, possibleMembers } from "./table-key.js";

/** A tenth of a second of hashing: every key of three members among 45 columns, or of two among 300. */
const MOST_TRIES = 100_000;

export function keyBinding(keyNames: readonly string[]): string {
  return JSON.stringify(keyNames);
}

/** The key of these columns whose binding `matches`, written as for `--key`. */
export function findKey(columns: readonly LanceColumn[], matches: (binding: string) => boolean): string | undefined {
  let tries = 0;
  for (const key of keysOf(columns)) {
    if (matches(keyBinding(key.map(memberName)))) return key.map(({ path }) => memberText(path)).join(",");
    if (++tries === MOST_TRIES) break;
  }
  return undefined;
}

/** The default one, then the shortest first. */
function* keysOf(columns: readonly LanceColumn[]): Generator<readonly KeyMember[]> {
  const implied = keyOf(columns, undefined);
  if (Array.isArray(implied)) yield implied;
  const members = possibleMembers(columns);
  function* extended(key: readonly KeyMember[], length: number): Generator<readonly KeyMember[]> {
    if (key.length === length) yield key;
    else for (const member of members) if (!key.includes(member)) yield* extended([...key, member], length);
  }
  for (let length = 1; length <= members.length; length++) yield* extended([], length);
}
