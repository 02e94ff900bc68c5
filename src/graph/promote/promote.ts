/** Promotion of a whole branch. graphfeed never reads these tables to answer anything, so nothing here can change a result. */
import { badRequest, quote } from "../../../feed/errors.js";
import { MAIN, qualifiedName } from "../../../feed/wire.js";
import type { GraphCommit, GraphPin } from "../store/commit-log.js";
import type { GraphStore } from "../store/graph-store.js";
import { type ForkStart, type PinName, PromotedTable, promotionsOf } from "./promoted-table.js";
import type { Promoter } from "./promoter.js";
import { tableName } from "./table-names.js";

export interface PromotionStatus {
  readonly promotion: "promoted" | "pending" | "blocked";
  readonly blocked_reason?: string;
  /** Null while the branch shares main's table. */
  readonly native_dataset_branch: string | null;
}

export interface Promoted {
  readonly branch: string;
  readonly graph_commit_id: string;
  readonly datasets: readonly (PromotionStatus & { readonly type_key: string; readonly dataset_path: string })[];
}

/** As a path, a name with a "." part would be the fork of another branch. */
function canFork(branch: string): boolean {
  return !branch.split("/").includes(".");
}

/** It writes nothing. */
export async function promotionStatus(store: GraphStore, branch: string, pin: GraphPin): Promise<PromotionStatus> {
  if (!canFork(branch)) return { promotion: "pending", native_dataset_branch: null };
  const table = new PromotedTable(store, tableName(pin.type), branch);
  const { record } = await table.newest();
  if (record === undefined || (branch !== MAIN && record.blocked === undefined && !(await table.exists())))
    return branch === MAIN
      ? { promotion: "pending", native_dataset_branch: null }
      : sharedStatus(await promotionStatus(store, MAIN, pin));
  const native_dataset_branch = branch === MAIN ? null : branch;
  const audit = await table.audit(record);
  // A promoter that began after the record was read has made versions that it does not explain.
  const foreign =
    audit.verdict === "foreign" &&
    record.fork === undefined &&
    JSON.stringify((await table.newest()).record) === JSON.stringify(record);
  const blocked_reason = record.blocked ?? (foreign ? audit.reason : undefined);
  if (blocked_reason !== undefined) return { promotion: "blocked", blocked_reason, native_dataset_branch };
  const done = audit.verdict === "sound" && audit.head !== undefined && (await table.holds(record, pin));
  return { promotion: done ? "promoted" : "pending", native_dataset_branch };
}

/** A block on main's table does not hold up a fork. */
function sharedStatus({ promotion }: PromotionStatus): PromotionStatus {
  return { promotion: promotion === "promoted" ? promotion : "pending", native_dataset_branch: null };
}

/** Another branch's tables are forks of main's, so main's come first. Rejects with `Busy` while another promoter works. */
export async function promote(store: GraphStore, branch = MAIN, rebuild = false): Promise<Promoted> {
  if (!canFork(branch))
    throw badRequest(`branch ${quote(branch)} cannot be promoted, since Lance takes no "." as a part of a name`);
  if (branch !== MAIN) {
    await store.branches.head(branch);
    await promote(store, MAIN);
  }
  // Before the head is read, so that a table which a rival has taken further is never taken back.
  const seen = new Map<string, number>();
  for (const name of await store.objects.list(promotionsOf(branch)))
    seen.set(name, (await new PromotedTable(store, name, branch).newest()).number);
  const head = await store.commits.require((await store.branches.head(branch)).commit);
  const datasets: Promoted["datasets"][number][] = [];
  for (const pin of head.pins) {
    const table = new PromotedTable(store, tableName(pin.type), branch);
    let status = await promotionStatus(store, branch, pin);
    // A table that is blocked but not yet recorded as such gets a turn too, so that the block outlasts the versions that show it.
    if (status.promotion !== "promoted" || (rebuild && (branch === MAIN || status.native_dataset_branch !== null))) {
      const goal = { commit: head.id, type: pin.type.key };
      const promoter = await promoterOf(table, seen.get(table.name) ?? 0);
      await promoter.promote(goal, rebuild, await forkOf(table, goal));
      status = await promotionStatus(store, branch, pin);
    }
    datasets.push({ type_key: qualifiedName(pin.type), dataset_path: table.key, ...status });
  }
  if (branch === MAIN) await retireForks(store, [...seen.keys()]);
  await retireOthers(store, branch, head, seen);
  return { branch, graph_commit_id: head.id, datasets };
}

/** Arrow takes a while to load, and a status needs none of it. */
async function promoterOf(table: PromotedTable, seen?: number): Promise<Promoter> {
  return new (await import("./promoter.js")).Promoter(table, seen);
}

/** A type that main lacks gets an empty table there, since a Lance branch needs a table to be a branch of. */
async function forkOf({ store, name, branch }: PromotedTable, goal: PinName): Promise<ForkStart | undefined> {
  if (branch === MAIN) return undefined;
  const main = new PromotedTable(store, name, MAIN);
  if (!(await main.exists())) await (await promoterOf(main)).promote({ ...goal, empty: true }, true);
  const { record = { version: 0 } } = await main.newest();
  const { head, verdict } = await main.audit(record);
  const known = verdict === "sound" && record.move === undefined && record.blocked === undefined;
  return { fork: head?.version, at: known ? record.at : undefined };
}

/** The forks that were made for branches which have been deleted since. One that a user made has no log. */
async function retireForks(store: GraphStore, names: readonly string[]): Promise<void> {
  for (const name of names) {
    const forks = await new PromotedTable(store, name, MAIN).forks();
    for (const branch of forks) {
      // The folder of "a/data" is also where "a" keeps its rows.
      if (forks.some((other) => branch === `${other}/data` || branch.startsWith(`${other}/_`))) continue;
      const fork = new PromotedTable(store, name, branch);
      const { number, record } = await fork.newest();
      if ((record?.move ?? record?.at ?? record?.fork) === undefined) continue;
      if ((await store.branches.newest(branch))?.event === "deleted") await (await promoterOf(fork, number)).retire();
    }
  }
}

/** The table of a type that was dropped or renamed must not go on looking current. */
async function retireOthers(
  store: GraphStore,
  branch: string,
  { pins }: GraphCommit,
  seen: ReadonlyMap<string, number>,
): Promise<void> {
  for (const [name, number] of seen) {
    const table = new PromotedTable(store, name, branch);
    const { record } = pins.some(({ type }) => tableName(type) === name) ? {} : await table.newest();
    const last = record?.move?.to ?? record?.at;
    if (last === undefined) continue;
    const hasForks = branch !== MAIN || (await table.forks()).length > 0;
    const promoter = await promoterOf(table, number);
    await (hasForks ? promoter.promote({ ...last, empty: true }, false, await forkOf(table, last)) : promoter.retire());
  }
}

/** The states that the next promotions will start from or go on to. A blocked table is rebuilt, and needs none. */
export async function promotionPins(store: GraphStore, branches: readonly string[]): Promise<GraphPin[]> {
  const pins: GraphPin[] = [];
  for (const branch of branches) {
    for (const name of await store.objects.list(promotionsOf(branch))) {
      const table = new PromotedTable(store, name, branch);
      const { at, move, blocked } = (await table.newest()).record ?? {};
      if (blocked === undefined) for (const one of [at ?? [], move?.to ?? []].flat()) pins.push(await table.pin(one));
    }
  }
  return pins;
}
