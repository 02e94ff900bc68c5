/**
 * Which column of one version is which of another. A field id lasts through a rename, but an overwrite numbers the
 * fields anew, and the id of a dropped column may be used again. So where two schemas differ, the versions between
 * them are bisected down to the steps that changed them.
 */
import { matchBy } from "../../feed/changes/property-match.js";
import { item } from "../../feed/item.js";
import type { Kinship, Property } from "../../feed/source.js";
import { sameType } from "../../feed/values/value-type.js";
import type { TableHistory } from "./table-history.js";
import type { TablePin } from "./table-pin.js";

export async function matchColumns(history: TableHistory, from: TablePin, to: TablePin): Promise<Kinship> {
  if (sameFields(from, to)) return { match: by("id", from, to) };
  if (await history.precedes(to, from)) {
    const { match, guessed } = await matchColumns(history, to, from);
    return { match: new Map([...match].map(([now, was]) => [was, now])), guessed };
  }
  if (!(await history.precedes(from, to))) return guess(from, to);
  const [first, last] = [from.manifest.version, to.manifest.version];
  const between =
    last === first + 1 ? [] : (await history.retained(to.branch, last - 1)).filter((depth) => depth > first);
  return matchAlong(history, from, between, to);
}

async function matchAlong(
  history: TableHistory,
  from: TablePin,
  between: readonly number[],
  to: TablePin,
): Promise<Kinship> {
  if (sameFields(from, to)) return { match: by("id", from, to) };
  const half = between.length >> 1;
  const depth = between[half];
  if (depth === undefined) return matchNeighbours(from, to);
  const middle = await history.pinAt(to.branch, depth);
  if (middle === undefined) return matchAlong(history, from, between.toSpliced(half, 1), to);

  const early = await matchAlong(history, from, between.slice(0, half), middle);
  const late = await matchAlong(history, middle, between.slice(half + 1), to);
  const match = new Map<Property, Property>();
  const guessed = new Set([...(early.guessed ?? []), ...(late.guessed ?? [])]);
  for (const [then, was] of early.match) if (late.guessed?.has(then) === true) guessed.add(was);
  for (const [now, then] of late.match) {
    const was = early.match.get(then);
    if (was !== undefined) match.set(now, was);
    if (early.guessed?.has(then) === true) guessed.add(now);
  }
  return { match, guessed, revives: early.revives === true || late.revives === true };
}

async function matchNeighbours(from: TablePin, to: TablePin): Promise<Kinship> {
  // A version that only a kept copy has may belong to an earlier table of the same name.
  const isParent = to.manifest.version === from.manifest.version + 1 && (from.live || sharedFields(from, to).size > 0);
  const kind = isParent ? (await to.operation())?.kind : undefined;
  if (kind === "overwrite" && sharedFields(from, to).size === 0) return { match: by("name", from, to) };
  if (kind !== "edit" && kind !== "rewrite") return { ...guess(from, to), revives: kind === "restore" };

  // A cast gives a column a new id, and perhaps a new name, but leaves it in its place.
  const match = by("id", from, to);
  const [earlier, later] = [from.type.properties, to.type.properties];
  const kept = new Set(match.values());
  for (const [index, now] of earlier.length === later.length ? later.entries() : [])
    if (!match.has(now) && !kept.has(item(earlier, index))) match.set(now, item(earlier, index));
  return { match };
}

/** With no record of what happened. Values are compared, so a wrong guess loses no change. */
function guess(from: TablePin, to: TablePin): Kinship {
  const shared = sharedFields(from, to);
  const inSharedFile = (now: Property): boolean =>
    item(to.type.columns, to.type.properties.indexOf(now)).fieldIds.some((id) => shared.has(id));
  const match = new Map([...by("id", from, to)].filter(([now, was]) => now.name === was.name || inSharedFile(now)));
  const unmatched = ({ type }: TablePin): Property[] => {
    const matched = new Set([...match].flat());
    return type.properties.filter((property) => !matched.has(property));
  };
  const guessed = new Set([...unmatched(from), ...unmatched(to)]);
  for (const trait of ["name", "id"] as const) {
    for (const [now, was] of matchBy(trait, unmatched(from), unmatched(to)))
      if (sameType(now.type, was.type)) match.set(now, was);
  }
  return { match, guessed };
}

function by(trait: "id" | "name", from: TablePin, to: TablePin): Map<Property, Property> {
  return matchBy(trait, from.type.properties, to.type.properties);
}

export function sameFields({ type: a }: TablePin, { type: b }: TablePin): boolean {
  return (
    a.columns.length === b.columns.length &&
    a.columns.every(({ id, name }, index) => b.columns[index]?.id === id && b.columns[index].name === name)
  );
}

/** A data file names its columns by field id, so the ids in a file that two versions share mean the same in both. */
function sharedFields(a: TablePin, b: TablePin): Set<number> {
  const earlier = new Map(
    a.manifest.fragments.flatMap(({ files }) => files.map(({ name, fieldIds }) => [name, fieldIds])),
  );
  const files = b.manifest.fragments.flatMap((fragment) => fragment.files);
  return new Set(files.flatMap(({ name, fieldIds }) => fieldIds.filter((id) => earlier.get(name)?.includes(id))));
}
