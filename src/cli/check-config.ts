/** `config check`: everything that a server or worker would need, tried without a write. */
import { requireCreatable } from "../../connectors/objects/durable-files.js";
import { isS3 } from "../../connectors/objects/s3-address.js";
import { GraphfeedError, messageOf } from "../../feed/errors.js";
import type { Destination } from "../../feed/sink.js";
import { Filter } from "../../feed/view/filter.js";
import type { Deployment } from "../app/deployment.js";
import { accessOf } from "../server/access.js";
import { readCheckpoint } from "../worker/checkpoint.js";
import { ConfiguredSink } from "../worker/configured-sink.js";
import { deliveringSinks, requireNamesInDatabase } from "../worker/database-sinks.js";
import { requireFirstRun } from "../worker/first-run.js";
import { requireFittingCheckpoint } from "../worker/fitting-checkpoint.js";
import { snapshotOfAddedTypes } from "../worker/partial-snapshots.js";
import { withDeployment } from "./manage-sinks.js";
import { note, print, printable, printJson } from "./output.js";

export function checkConfig(path: string, json: boolean): Promise<void> {
  return withDeployment(path, async (deployment) => {
    const checks = await Promise.all(
      (await checksOf(deployment)).map(([subject, check]) =>
        check().then(
          () => ({ subject, ok: true, error: null }),
          (error: unknown) => ({ subject, ok: false, error: messageOf(error) }),
        ),
      ),
    );
    const failed = checks.filter(({ ok }) => !ok);
    if (json) await printJson({ ok: failed.length === 0, checks });
    else
      for (const { subject, error } of checks)
        await print(`${printable(error === null ? `ok      ${subject}` : `FAILED  ${subject}: ${error}`)}\n`);
    if (failed.length > 0)
      throw new GraphfeedError("bad_request", `${path}: ${failed.map(({ subject }) => subject).join(", ")} failed`);
  });
}

async function checksOf(deployment: Deployment): Promise<[subject: string, check: () => Promise<unknown>][]> {
  const { config, redis } = deployment;
  const checks: [string, () => Promise<unknown>][] = [];
  const sinks: ConfiguredSink[] = [];
  for (const id of Object.keys(config.sources)) {
    if (!deployment.isDatabase(id))
      checks.push([`source ${id}`, () => deployment.remote(id)?.poll({}) ?? deployment.checkedSource(id)]);
    else {
      checks.push([`source ${id}`, () => deployment.tablesOf(id)]);
      for (const table of await deployment.tablesOf(id).catch(() => []))
        checks.push([`source ${id}.${table}`, () => deployment.checkedSource(`${id}.${table}`)]);
    }
  }
  // A database that cannot be listed fails its own check.
  for (const sink of ConfiguredSink.all(deployment)) {
    if (sink.isOfDatabase) checks.push([`sink ${sink.name}`, () => requireNamesInDatabase(sink)]);
    sinks.push(...(await deliveringSinks(deployment, sink.name).catch(() => [])));
  }
  if (config.server !== undefined || Object.values(config.sources).some(({ policy }) => policy !== undefined))
    checks.push(["server", () => accessOf(config)]);
  if (redis !== undefined) checks.push(["coordination", () => redis.ping()]);
  if (sinks.some(({ output }) => output.usesState)) checks.push(["state", () => checkState(deployment)]);
  for (const sink of sinks) checks.push([`sink ${sink.name}`, () => checkSink(sink)]);
  return checks;
}

async function checkState({ state }: Deployment): Promise<void> {
  await (isS3(state.locate("")) ? state.list("sinks") : requireCreatable(state.locate("")));
}

/** The output must take what the source has, and the filters must fit the source and the checkpoint. */
async function checkSink(sink: ConfiguredSink): Promise<void> {
  const [subscription] = await Promise.all([sink.subscribe(false), noteIfStopped(sink)]);
  for (const warning of [...(await sink.exclusionWarnings()), ...(sink.output.warnings ?? [])])
    note(`warning: the sink ${sink.name}: ${warning}`);
  const destinations = await destinationsOf(sink, new Filter(subscription.scope));
  const stored = await sink.using(async (connected) => {
    await connected.probe?.(destinations);
    return connected.peek();
  });
  // Only a source that is read on its storage tells its columns without a snapshot.
  await sink.output.probe?.((await subscription.feed.typesIn?.(subscription.scope)) ?? []);
  if (stored !== undefined) {
    const reached = readCheckpoint(stored);
    return requireFittingCheckpoint(
      sink.name,
      subscription,
      (await snapshotOfAddedTypes(subscription, reached)) ?? reached,
    );
  }
  await requireFirstRun(sink);
  await subscription.positions.first(subscription.scope, subscription.start);
}

async function destinationsOf(sink: ConfiguredSink, filter: Filter): Promise<Destination[]> {
  const types = (await sink.types()).filter((type) => filter.takesType(type));
  const destinations = types.map(({ kind, name }): Destination => ({ about: "entity", kind, typeName: name }));
  return [...destinations, ...(sink.output.markers ?? [])];
}

/** No failure, since this very configuration may be the cure. */
async function noteIfStopped({ deployment, name }: ConfiguredSink): Promise<void> {
  const report = await deployment.board.report(name).catch(() => undefined);
  if (report?.state === "stopped")
    note(printable(`warning: the sink ${name} is stopped: ${report.last_error?.message ?? "see sink status"}`));
}
