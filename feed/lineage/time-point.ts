/** `at:<time>`, which names the newest commit of a branch at or before that time. */
import { badRequest, quote } from "../errors.js";
import { item } from "../item.js";
import type { Commit, Source } from "../source.js";
import { parseInstant } from "../values/time-input.js";
import { MAIN } from "../wire.js";
import { commitAt } from "./chain.js";

const PREFIX = "at:";
const SPAN = /^-(\d{1,9}[smhdw])+$/;
const UNIT_SECONDS = new Map(Object.entries({ s: 1, m: 60, h: 3600, d: 86_400, w: 604_800 }));

export function isTimePoint(name: string): boolean {
  return name.startsWith(PREFIX);
}

/** In microseconds since 1970 UTC. */
export function timeOf(point: string): number {
  const text = point.slice(PREFIX.length).trim();
  if (SPAN.test(text)) {
    const parts = Array.from(
      text.matchAll(/(\d+)(\D)/g),
      ([, count, unit = ""]) => Number(count) * (UNIT_SECONDS.get(unit) ?? 0),
    );
    return Date.now() * 1000 - parts.reduce((sum, seconds) => sum + seconds) * 1e6;
  }
  const instant = parseInstant(text);
  if (typeof instant === "bigint") return Number(instant / 1000n);
  throw badRequest(
    `${quote(point)} is not a time: ${instant}, or as a span ago in s, m, h, d or w, such as at:-24h. In a URL, write + as %2B`,
    { reason: "bad_time" },
  );
}

/** For a call that names no branch, so that a time is one on main. */
export async function lookUpCommit(source: Source, name: string): Promise<Commit | undefined> {
  if (!isTimePoint(name)) return source.commit(name);
  const time = timeOf(name);
  const commit = await commitAtTime(source, (await source.head(MAIN)).commit, time);
  return commit.origin === true || commit.time > time ? undefined : commit;
}

/**
 * A time before the first commit gives the start of the chain. Where the answer may be a commit that is gone, it is one
 * of those. Where a writer's clock went back, several commits are at or before the time and have a successor that is
 * after it, and the answer is one of them.
 */
export async function commitAtTime(source: Source, tip: Commit, time: number): Promise<Commit> {
  let found = await bisect(source, tip, time);
  if (found?.gone === true) found = await bisect(source, tip, time, (await source.retained?.(tip)) ?? []);
  if (found === undefined) return beforeFirst(source, tip);
  // Nothing can come between the making of a proposal and its publication, so its parent is the only other candidate.
  if (found.depth > 0 && ((await source.publishedAt?.(found)) ?? found.time) > time)
    return commitAt(source, found, found.depth - 1);
  const next = found.depth < tip.depth && found.time < time ? await commitAt(source, tip, found.depth + 1) : undefined;
  return next?.gone === true ? next : found;
}

/** It searches every depth, or only those that are listed. A commit that is gone has no time, and ends the search. */
async function bisect(
  source: Source,
  tip: Commit,
  time: number,
  depths?: readonly number[],
): Promise<Commit | undefined> {
  if (tip.time <= time) return tip;
  const guesses = (depths === undefined ? await source.depthsNear?.(tip, time) : undefined) ?? [];
  let found: Commit | undefined;
  for (let [low, high] = [0, (depths?.length ?? tip.depth) - 1]; low <= high;) {
    const middle = guesses.find((depth) => low <= depth && depth <= high) ?? Math.ceil((low + high) / 2);
    const commit = await commitAt(source, tip, depths === undefined ? middle : item(depths, middle));
    if (commit.gone) return commit;
    if (commit.time <= time) [found, low] = [commit, middle + 1];
    else high = middle - 1;
  }
  return found;
}

async function beforeFirst(source: Source, tip: Commit): Promise<Commit> {
  const [oldest = 0] = (await source.retained?.(tip)) ?? [];
  return commitAt(source, tip, Math.max(0, oldest - 1));
}
