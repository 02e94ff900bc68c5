/** The commands that work on a graph's storage, and so never go through a server. */
import { realpath } from "node:fs/promises";
import type { Command } from "commander";
import { isS3 } from "../../connectors/objects/s3-address.js";
import { pause } from "../../feed/backoff.js";
import { badRequest, GraphfeedError, listed } from "../../feed/errors.js";
import { LocalGraph, objectsAt } from "../api/local-graph.js";
import { check } from "../graph/maintain/check.js";
import { type Cleaned, GARBAGE } from "../graph/maintain/cleanup-report.js";
import { cleanup, DEFAULT_GRACE_MS } from "../graph/maintain/cleanup.js";
import { optimize, packHistory } from "../graph/maintain/optimize.js";
import type { Hold } from "../graph/maintain/retention.js";
import { promote, type Promoted } from "../graph/promote/promote.js";
import { Busy } from "../graph/promote/promoted-table.js";
import { Damaged } from "../graph/store/frame.js";
import { confirm } from "./confirm.js";
import { note, print, printable, printJson } from "./output.js";
import { globalsOf, opened, storeOf } from "./target.js";

const PATIENCE_MS = 130_000;
const UNITS = [
  ["d", 86_400],
  ["h", 3600],
  ["m", 60],
] as const;

interface CleanupOptions {
  readonly keep?: number;
  readonly olderThan?: number;
  readonly grace?: number;
  readonly config?: string;
  readonly confirm?: boolean;
}

async function direct(path: string | undefined, command: Command): Promise<LocalGraph> {
  const store = storeOf(command, path);
  if (store === undefined)
    command.error(`error: ${command.name()} works on a graph's own storage; name its path or s3:// address`);
  return (opened.graph = await LocalGraph.open(objectsAt(store)));
}

function show(command: Command, json: object, lines: readonly string[]): Promise<void> {
  return globalsOf(command).json === true
    ? printJson(json)
    : print(lines.map((line) => `${printable(line)}\n`).join(""));
}

export async function runOptimize(path: string | undefined, command: Command): Promise<void> {
  const { store, uri } = await direct(path, command);
  const { as: actor, branch } = globalsOf(command);
  const datasets = await optimize(store, actor, branch);
  if (await packHistory(store))
    note(
      "the graph now has format 2, which keeps old commits in packs. Releases that read only format 1 will refuse it",
    );
  const lines = datasets.map(
    ({ type_key, fragments_removed, committed }) =>
      `${type_key}  ${committed ? `folded ${fragments_removed} segments into one` : "nothing to fold"}`,
  );
  await show(command, { uri, datasets }, lines);
}

export async function runPromote(path: string | undefined, command: Command): Promise<void> {
  const { store, uri } = await direct(path, command);
  const { branch, rebuild } = command.opts<{ branch?: string; rebuild?: boolean }>();
  let promoted: Promoted | undefined;
  for (const deadline = performance.now() + PATIENCE_MS; promoted === undefined;) {
    promoted = await promote(store, branch, rebuild).catch(async (error: unknown) => {
      if (!(error instanceof Busy) || performance.now() > deadline) throw error;
      await pause(250);
      return undefined;
    });
  }
  const lines = promoted.datasets.map(
    ({ dataset_path, native_dataset_branch: fork, promotion, blocked_reason }) =>
      `${dataset_path}${fork === null ? "" : ` on branch ${fork}`}  ${promotion}${blocked_reason === undefined ? "" : `: ${blocked_reason}`}`,
  );
  await show(command, { uri, ...promoted }, lines);
  const blocked = promoted.datasets.filter(({ promotion }) => promotion === "blocked").map(({ type_key }) => type_key);
  if (blocked.length > 0)
    throw new GraphfeedError(
      "conflict",
      `the promotion of ${blocked.join(", ")} is blocked; promote --rebuild writes the tables again from scratch`,
    );
}

export async function runCheck(path: string | undefined, command: Command): Promise<void> {
  const place = storeOf(command, path);
  // A graph whose head is damaged does not open, and is the very one to check.
  const graph = await direct(path, command).catch((error: unknown) => {
    if (place === undefined || !(error instanceof Damaged)) throw error;
    return LocalGraph.unverified(objectsAt(place));
  });
  const checked = await check(graph.store);
  const lines = checked.problems.map(({ file, problem }) => `${file}: ${problem}`);
  await show(
    command,
    { uri: graph.uri, ...checked },
    checked.ok ? [`${checked.commits} commits and ${checked.segments} segments are sound`] : lines,
  );
  if (!checked.ok)
    throw new GraphfeedError(
      "internal",
      `the graph has ${counted(lines.length, "missing or damaged file")}. Restore from a backup`,
    );
}

export async function runCleanup(path: string | undefined, command: Command): Promise<void> {
  const { keep, olderThan, config } = command.opts<CleanupOptions>();
  if (keep === undefined && olderThan === undefined)
    command.error("error: say what to keep, with --keep, --older-than or both");
  if (config === undefined) return clean(await direct(path, command), command, () => Promise.resolve([]));

  const [{ withDeployment }, { ConfiguredSink }, { holdOf }] = await Promise.all([
    import("./manage-sinks.js"),
    import("../worker/configured-sink.js"),
    import("../worker/sink-holds.js"),
  ]);
  await withDeployment(config, async (deployment) => {
    // One graph may be named by several sources, and in several ways.
    const real = async (store: string): Promise<string> => {
      const place = objectsAt(store).locate("");
      return realpath(place).catch(() => place);
    };
    const places = new Map<string, string>();
    for (const [id, { store }] of Object.entries(deployment.config.sources))
      if (store !== undefined) places.set(id, await real(store));
    const [named, { graph: id }] = [storeOf(command, path), globalsOf(command)];
    const wanted = named === undefined ? undefined : await real(named);
    const chosen = new Set(
      [...places]
        .filter(([one, place]) => (id ?? one) === one && (wanted ?? place) === place)
        .map(([, place]) => place),
    );
    if (chosen.size === 0) throw badRequest(`${config} has no such graph; it has ${listed([...places.keys()])}`);
    for (const place of chosen) {
      const sinks = ConfiguredSink.all(deployment).filter((sink) => places.get(sink.config.source) === place);
      await clean(await LocalGraph.open(objectsAt(place)), command, async () =>
        (await Promise.all(sinks.map(holdOf))).flat(),
      );
    }
  });
}

async function clean({ store, uri }: LocalGraph, command: Command, holds: () => Promise<Hold[]>): Promise<void> {
  const {
    keep,
    olderThan,
    grace = DEFAULT_GRACE_MS / 1000,
    confirm: confirmed = false,
  } = command.opts<CleanupOptions>();
  const kept = [
    keep === undefined ? [] : `the last ${counted(keep, "commit")} of each branch`,
    olderThan === undefined ? [] : `the commits of the last ${durationText(olderThan)}`,
  ];
  if (!confirmed) note(`policy: keep ${kept.flat().join(", and ")}. This is a preview; add --confirm to go ahead`);
  if (confirmed && isS3(uri) && globalsOf(command).yes !== true)
    await confirm(`Clean up ${uri}?`, "a cleanup on S3 removes history permanently");
  const olderThanMs = olderThan === undefined ? undefined : olderThan * 1000;
  const cleaned = await cleanup(store, { keep, olderThanMs, graceMs: grace * 1000, confirm: confirmed, holds });
  const policy = { keep_versions: keep ?? null, older_than_secs: olderThan ?? null, grace_secs: grace, confirmed };
  await show(command, { uri, ...policy, ...cleaned }, [uri, ...cleanedText(cleaned, grace, confirmed)]);
}

function cleanedText(
  { found, holds, bytes_removed, bytes_condemned }: Cleaned,
  grace: number,
  confirmed: boolean,
): string[] {
  const size = (bytes: number): string => (bytes < 1e5 ? `${bytes} bytes` : `${(bytes / 1e6).toFixed(1)} MB`);
  const [removed, condemned] = confirmed ? ["removed", "condemned"] : ["would remove", "would condemn"];
  const waiting = `; ${condemned} ${size(bytes_condemned)}, which a pass at least ${durationText(grace)} later removes`;
  return [
    ...GARBAGE.map(
      (kind) =>
        `  ${kind.replace("_", " ").padEnd(18)} ${counted(found[kind].commits, "commit")}, ${size(found[kind].bytes)}`,
    ),
    ...holds.map(
      ({ holder, commits, commit, branch = "" }) =>
        `  ${holder} holds ${counted(commits, "more commit")} of ${branch}, from ${commit}`,
    ),
    `${removed} ${size(bytes_removed)}${bytes_condemned === 0 ? "" : waiting}`,
  ];
}

function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

function durationText(seconds: number): string {
  const [unit, length] = UNITS.find(([, one]) => seconds >= one && seconds % one === 0) ?? ["s", 1];
  return `${seconds / length}${unit}`;
}
