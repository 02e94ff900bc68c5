import { GraphfeedError } from "../errors.js";
import type { Commit, EntityType, Interval, Pin, Source } from "../source.js";
import { sameType } from "../values/value-type.js";
import { compareTypes } from "./order.js";

/** Pairs two commits' pins by type identity, in the order of a block. Types that are the same at both are left out. */
export function tableIntervals(from: readonly Pin[], to: readonly Pin[]): Interval[] {
  const unpaired = new Map(from.map((pin) => [pin.type.id, pin]));
  const intervals: Interval[] = [];
  for (const pin of to) {
    const old = unpaired.get(pin.type.id);
    unpaired.delete(pin.type.id);
    if (old?.state !== pin.state) intervals.push({ type: pin.type, from: old, to: pin });
  }
  for (const pin of unpaired.values()) intervals.push({ type: pin.type, from: pin, to: undefined });
  return intervals.sort((a, b) => compareTypes(a.type, b.type));
}

/** Refuses an interval whose two ends cannot be told as images of one shape. */
export async function refuseSchemaBoundary(source: Source, commit: Commit, interval: Interval): Promise<void> {
  const { type, from, to } = interval;
  const only = from ?? to;
  let cause: string | undefined;
  if (from !== undefined && to !== undefined) {
    if (!sameProperties(from.type, to.type)) cause = "has different properties at the two ends";
  } else if (only !== undefined && (await hasRows(source, only))) {
    cause = "has rows and exists at only one end";
  }
  if (cause === undefined) return;
  throw new GraphfeedError(
    "conflict",
    `the schema changed at commit ${commit.id}: ${type.name} ${cause}. Take a new baseline to go on`,
    { change_diff_refusal: { reason: "schema_boundary", graph_commit_id: commit.id, type_name: type.name } },
  );
}

function sameProperties(a: EntityType, b: EntityType): boolean {
  if (a === b) return true;
  return (
    a.properties.length === b.properties.length &&
    a.properties.every((property, index) => {
      const other = b.properties[index];
      return other?.id === property.id && other.name === property.name && sameType(other.type, property.type);
    })
  );
}

async function hasRows(source: Source, pin: Pin): Promise<boolean> {
  for await (const rows of source.rows(pin, "")) if (rows.length > 0) return true;
  return false;
}
