/**
 * Which column of one version is which of another. A field id lasts through a rename, but an overwrite numbers the
 * fields anew, and the id of a dropped column may be used again. So where two schemas differ, the versions between
 * them are bisected down to the steps that changed them.
 */
import { matchBy } from "../../feed/changes/property-match.js";
import type { Property, PropertyMatch } from "../../feed/source.js";
import { sameType } from "../../feed/values/value-type.js";
import type { TableHistory } from "./table-history.js";
import type { TablePin } from "./table-pin.js";

export function matchColumns(history: TableHistory, from: TablePin, to: TablePin): PropertyMatch {
  if (sameFields(from, to)) return byId(from, to);
  if (history.precedes(to, from)) return new Map([...matchColumns(history, to, from)].map(([now, was]) => [was, now]));
  if (!history.precedes(from, to)) return guess(from, to);
  const [first, last] = [from.manifest.version, to.manifest.version];
  const between = last === first + 1 ? [] : history.retained(to.branch, last - 1).filter((depth) => depth > first);
  return matchAlong(history, from, between, to);
}

function matchAlong(history: TableHistory, from: TablePin, between: readonly number[], to: TablePin): PropertyMatch {
  if (sameFields(from, to)) return byId(from, to);
  const half = between.length >> 1;
  const depth = between[half];
  if (depth === undefined) {
    const kind = to.manifest.version === from.manifest.version + 1 ? to.operation()?.kind : undefined;
    if (kind === "edit" || kind === "rewrite" || shareFile(from, to)) return byId(from, to);
    return kind === "overwrite" ? matchBy("name", from.type.properties, to.type.properties) : guess(from, to);
  }
  const middle = history.pinAt(to.branch, depth);
  if (middle === undefined) return matchAlong(history, from, between.toSpliced(half, 1), to);
  const early = matchAlong(history, from, between.slice(0, half), middle);
  const late = matchAlong(history, middle, between.slice(half + 1), to);
  return new Map(
    [...late].flatMap(([now, then]): [Property, Property][] => {
      const was = early.get(then);
      return was === undefined ? [] : [[now, was]];
    }),
  );
}

/** With no record of what happened: by name, and what is left by id. Values are compared, so no match loses a change. */
function guess(from: TablePin, to: TablePin): PropertyMatch {
  if (shareFile(from, to)) return byId(from, to);
  const match = matchBy("name", from.type.properties, to.type.properties);
  const taken = new Set(match.values());
  for (const [now, was] of byId(from, to))
    if (!match.has(now) && !taken.has(was) && sameType(now.type, was.type)) match.set(now, was);
  return match;
}

function byId(from: TablePin, to: TablePin): PropertyMatch {
  return matchBy("id", from.type.properties, to.type.properties);
}

export function sameFields({ type: a }: TablePin, { type: b }: TablePin): boolean {
  return (
    a.columns.length === b.columns.length &&
    a.columns.every(({ id, name }, index) => b.columns[index]?.id === id && b.columns[index].name === name)
  );
}

/** A data file names its columns by field id, so two versions that share one number their fields alike. */
function shareFile(a: TablePin, b: TablePin): boolean {
  const names = new Set(a.manifest.fragments.flatMap(({ files }) => files.map(({ name }) => name)));
  return b.manifest.fragments.some(({ files }) => files.some(({ name }) => names.has(name)));
}
