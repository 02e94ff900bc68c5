/** A pass's plan in figures, by class of garbage and by type. */
import { qualifiedName } from "../../../feed/wire.js";
import type { GraphStore } from "../store/graph-store.js";
import type { Plan } from "./cleanup-plan.js";
import type { Held } from "./retention.js";
import type { Lineal } from "./survey.js";

export const GARBAGE = ["history", "deleted_branches", "expired_proposals", "abandoned"] as const;
type Garbage = (typeof GARBAGE)[number];

export interface Cleaned {
  readonly found: Record<Garbage, { commits: number; bytes: number }>;
  /** By this pass, or without `confirm` by the next. */
  readonly bytes_removed: number;
  /** What waits for a later pass. */
  readonly bytes_condemned: number;
  readonly holds: readonly Held[];
  readonly datasets: readonly { type_key: string; bytes_removed: number; old_versions_removed: number; error: null }[];
}

export async function report(store: GraphStore, plan: Plan): Promise<Cleaned> {
  const { found, ledger, held, going, doomed, garbage, removing } = plan;
  const kindOf = (commit: Lineal | undefined): Garbage => {
    if (commit === undefined || commit.standing === "abandoned") return "abandoned";
    if (commit.standing !== "published") return "expired_proposals";
    return found.heads.some(({ branch, life }) => branch === commit.branch && life === commit.life)
      ? "history"
      : "deleted_branches";
  };
  const tally = { history: none(), deleted_branches: none(), expired_proposals: none(), abandoned: none() };
  const datasets = new Map<string, Cleaned["datasets"][number]>();
  const ofType = (type_key: string): Cleaned["datasets"][number] => {
    const counts = datasets.get(type_key) ?? { type_key, bytes_removed: 0, old_versions_removed: 0, error: null };
    datasets.set(type_key, counts);
    return counts;
  };
  for (const { commit } of found.heads)
    for (const { type } of (await store.commits.require(commit)).pins) ofType(qualifiedName(type));
  for (const commit of going) tally[kindOf(commit)].commits++;
  for (const { id } of doomed)
    for (const typeKey of ledger.changed.get(id) ?? []) ofType(typeKey).old_versions_removed++;
  let [bytes_removed, bytes_condemned] = [0, 0];
  for (const [item, bytes] of garbage) {
    const { commit, typeKey = ledger.changed.get(commit?.id ?? "")?.[0] } = ledger.origins.get(item) ?? {};
    tally[kindOf(commit)].bytes += bytes;
    if (!removing.has(item)) bytes_condemned += bytes;
    else bytes_removed += bytes;
    if (removing.has(item) && typeKey !== undefined) ofType(typeKey).bytes_removed += bytes;
  }
  return { found: tally, bytes_removed, bytes_condemned, holds: held, datasets: [...datasets.values()] };
}

function none(): { commits: number; bytes: number } {
  return { commits: 0, bytes: 0 };
}
