/**
 * Cursors and page tokens: base64url of a JSON object and a checksum. The checksum only catches damage. Anyone can
 * make a token, so whoever reads one checks every commit that it names against the branch that was asked for.
 */
import { hash } from "node:crypto";
import { type Hop, MAX_HOPS, type Place } from "../changes/place.js";
import { cursorRejected, type GraphfeedError, overLimit, quote } from "../errors.js";
import type { ChainPoint } from "../lineage/chain.js";
import type { Head } from "../source.js";
import { membersOf } from "../values/json-reader.js";
import type { Aliases } from "../view/aliases.js";
import type { Filter } from "../view/filter.js";

const VERSION = 1;
const MAX_TOKEN_BYTES = 4096;
const CHECKSUM_BYTES = 6;

const PURPOSES = {
  cursor: "a feed cursor",
  feed: "a page token of the feed",
  commit: "a page token of a commit's changes",
  snapshot: "a page token of a snapshot",
  history: "a page token of a commit list",
  diff: "a page token of a diff",
} as const;

export type Purpose = keyof typeof PURPOSES;

/** What a token is valid for. A request must have the same. */
export interface Scope {
  readonly head?: Head;
  readonly filter?: Filter;
  /** A diff's two sides, as they were spelled. */
  readonly sides?: readonly string[];
}

export interface Token {
  /** The commit that the reader has finished (a cursor), is inside (a page of changes) or gets next (a commit list). */
  readonly at: ChainPoint;
  /** Where a diff or a coalesced block starts. */
  readonly from?: ChainPoint;
  /** As they are at the last commit that the reader has in full. */
  readonly aliases?: Aliases;
  /** The head that the first page saw. */
  readonly tip?: ChainPoint;
  /** The greatest depth that this poll looks at. */
  readonly stop?: number;
  /** The first change of the next page. */
  readonly place?: Place;
}

export function damaged(): GraphfeedError {
  return cursorRejected("it is damaged, or was not made by graphfeed");
}

export function writeToken(purpose: Purpose, scope: Scope, token: Token): string {
  const { at, from, aliases, tip, stop, place } = token;
  const hops = place?.hops ?? [];
  const text = pack({
    v: VERSION,
    use: purpose,
    ...bindings(scope),
    at: [at.id, at.depth],
    from: from && [from.id, from.depth],
    aliases: aliases?.length === 0 ? undefined : aliases,
    tip: tip && [tip.id, tip.depth],
    stop,
    place: place && [place.kind, place.type, place.prefix, place.digest, ...hops.map(hopFields)],
  });
  if (text.length <= MAX_TOKEN_BYTES) return text;
  if (place !== undefined && hops.length > 0)
    return writeToken(purpose, scope, { ...token, place: { ...place, hops: hops.slice(0, -1) } });
  const problem =
    "the filter uses more old names than a cursor can remember. Change the filter to use the current names";
  throw overLimit(problem, "cursor_bytes", MAX_TOKEN_BYTES, text.length);
}

/** The token of the first page of a snapshot of a cursor's commit. */
export function snapshotTokenOf(cursor: string): string {
  return pack({ ...Object.fromEntries(unpack(cursor)), use: "snapshot" });
}

/** The same position for a reader with another list of types. Undefined unless the token was made with `from`. */
export function refiltered(token: string, from: Filter, to: Filter): string | undefined {
  const fields = unpack(token);
  return fields.get("filter") === digest(from.binding)
    ? pack(Object.fromEntries(fields.set("filter", digest(to.binding))))
    : undefined;
}

function hopFields({ shared, digest: startDigest, tail, skipped }: Hop): unknown[] {
  return [shared, startDigest, tail, skipped];
}

export function readToken(text: string, purpose: Purpose, scope: Scope): Token {
  const fields = unpack(text);
  const version = fields.get("v");
  if (typeof version === "number" && version > VERSION) {
    throw cursorRejected(`it has format ${version}, from a newer graphfeed; this one reads format ${VERSION}`);
  }
  const actual = Object.entries(PURPOSES).find(([name]) => name === fields.get("use"));
  if (version !== VERSION || actual === undefined) throw damaged();
  if (actual[0] !== purpose) throw cursorRejected(`it is ${actual[1]}, where ${PURPOSES[purpose]} is needed`);

  const wanted = bindings(scope);
  const branch = quote(scope.head?.branch ?? "");
  if (fields.get("source") !== wanted.source) {
    throw cursorRejected("it belongs to another source, or to an earlier one in the same place. Take a new baseline");
  }
  if (fields.get("branch") !== wanted.branch) throw cursorRejected(`it belongs to another branch than ${branch}`);
  if (fields.get("life") !== wanted.life) {
    throw cursorRejected(`branch ${branch} was deleted and created again since. Take a new baseline`);
  }
  if (fields.get("key") !== wanted.key) {
    const key = scope.head?.findKey?.((candidate) => digest(candidate) === fields.get("key"));
    const named = key === undefined ? "" : `, ${quote(key)}`;
    throw cursorRejected(`it was made with another key${named}; repeat that one, or take a new baseline`);
  }
  if (fields.get("sides") !== wanted.sides) throw cursorRejected("it belongs to a diff with another from or to");
  if (fields.get("filter") !== wanted.filter)
    throw cursorRejected("it was made with other filters; repeat the same ones");

  const optional = <T>(name: string, read: (field: unknown) => T): T | undefined =>
    fields.has(name) ? read(fields.get(name)) : undefined;
  return {
    at: readPoint(fields.get("at")),
    from: optional("from", readPoint),
    aliases: optional("aliases", (field) => readList(field).map(readText)),
    tip: optional("tip", readPoint),
    stop: optional("stop", readCount),
    place: optional("place", readPlace),
  };
}

/** The commits in a token, unchecked against any source. */
export function tokenPoints(text: string): Pick<Token, "at" | "from"> {
  const fields = unpack(text);
  return { at: readPoint(fields.get("at")), from: fields.has("from") ? readPoint(fields.get("from")) : undefined };
}

/** Whether some graphfeed made it, and no other kind of server. */
export function isOwnToken(text: string): boolean {
  const bytes = Buffer.from(text, "base64url");
  return checksum(bytes.subarray(0, -CHECKSUM_BYTES)).equals(bytes.subarray(-CHECKSUM_BYTES));
}

type Binding = "source" | "branch" | "life" | "key" | "sides" | "filter";

function bindings({ head, filter, sides }: Scope): Record<Binding, string | undefined> {
  return {
    source: head && digest(head.source),
    branch: head && digest(head.branch),
    life: head?.life,
    key: filter && head?.key && digest(head.key()),
    sides: sides && digest(JSON.stringify(sides)),
    filter: filter && digest(filter.binding),
  };
}

function digest(text: string): string {
  return hash("sha256", text, "base64url").slice(0, 11);
}

function checksum(body: Buffer): Buffer {
  return hash("sha256", body, "buffer").subarray(0, CHECKSUM_BYTES);
}

function pack(fields: object): string {
  const body = Buffer.from(JSON.stringify(fields));
  return Buffer.concat([body, checksum(body)]).toString("base64url");
}

function unpack(text: string): Map<string, unknown> {
  if (text.length > MAX_TOKEN_BYTES) throw cursorRejected(`it is longer than ${MAX_TOKEN_BYTES} bytes`);
  const bytes = Buffer.from(text, "base64url");
  const body = bytes.subarray(0, -CHECKSUM_BYTES);
  if (bytes.toString("base64url") !== text || !checksum(body).equals(bytes.subarray(-CHECKSUM_BYTES))) throw damaged();
  return membersOf(body.toString());
}

function readList(field: unknown): unknown[] {
  if (!Array.isArray(field)) throw damaged();
  return field;
}

function readText(field: unknown): string {
  if (typeof field !== "string") throw damaged();
  return field;
}

function readCount(field: unknown): number {
  if (typeof field !== "number" || !Number.isSafeInteger(field) || field < 0) throw damaged();
  return field;
}

function readPoint(field: unknown): ChainPoint {
  const [id, depth] = readList(field);
  return { id: readText(id), depth: readCount(depth) };
}

function readPlace(field: unknown): Place {
  const [kind, type, prefix, idDigest, ...hops] = readList(field);
  if ((kind !== "node" && kind !== "edge") || hops.length > MAX_HOPS) throw damaged();
  return { kind, type: readText(type), prefix: readText(prefix), digest: readText(idDigest), hops: hops.map(readHop) };
}

function readHop(field: unknown): Hop {
  const [shared, startDigest, tail, skipped] = readList(field);
  return {
    shared: readCount(shared),
    digest: readText(startDigest),
    tail: readText(tail),
    skipped: readCount(skipped),
  };
}
