/** What a configuration's shape cannot say about its sinks. */
import { CONNECTORS } from "../../connectors/all-connectors.js";
import type { CheckedSink, Connector, SinkChecks } from "../../connectors/connector.js";
import { redisOrigin } from "../../connectors/redis/address.js";
import { messageOf, quote } from "../../feed/errors.js";
import { isTimePoint, timeOf } from "../../feed/lineage/time-point.js";
import { didYouMean } from "../../feed/suggest.js";
import { Filter } from "../../feed/view/filter.js";
import { type Config, connectorsOf, filtersOfSink, type SinkConfig, sourceOf } from "./config-shape.js";
import type { YamlFile } from "./yaml-file.js";

const SINK_NAME = /^[A-Za-z0-9_.-]{1,128}$/;

export function checkSinks(file: Pick<YamlFile, "error">, config: Config): void {
  const { sources, sinks = {}, coordination } = config;
  try {
    if (coordination !== undefined) redisOrigin(coordination.redis);
  } catch (error) {
    throw file.error(["coordination", "redis"], messageOf(error));
  }
  const ids = Object.keys(sources);
  const owners = new Map<string, string>();
  const earlier = new Map<Connector, CheckedSink[]>();
  for (const [name, sink] of Object.entries(sinks)) {
    const { source, start = "snapshot", keep_copy } = sink;
    const refuse: SinkChecks["refuse"] = (keys, cause) => {
      throw file.error(["sinks", name, ...keys], cause);
    };
    const claim: SinkChecks["claim"] = (keys, place, how) => {
      const owner = owners.get(place);
      if (owner !== undefined) refuse(keys, `the sink ${owner} ${how} too`);
      owners.set(place, name);
    };
    if (!SINK_NAME.test(name))
      refuse([], `a sink's name must be 1 to 128 letters, digits, '.', '-' and '_', not ${quote(name)}`);
    if (sourceOf(config, source) === undefined)
      refuse(
        ["source"],
        `there is no source ${quote(source)}; the sources are ${ids.join(", ")}${didYouMean(source, ids)}`,
      );
    if (!/^(snapshot|now|beginning|after:.+|at:.+)$/.test(start))
      refuse(["start"], "start must be snapshot, now, beginning, after:<commit id> or at:<time>");
    checkView(sink, refuse);
    const [output, second] = connectorsOf(sink);
    if (output === undefined || second !== undefined) {
      const names = CONNECTORS.map((connector) => connector.name).join(", ");
      refuse(second === undefined ? [] : [second.connector.name], `a sink needs exactly one of ${names}`);
    }
    if (keep_copy !== undefined) {
      if (sourceOf(config, source)?.lancedb === undefined)
        refuse(["keep_copy"], "keep_copy applies only to a LanceDB table");
      claim(["keep_copy"], keep_copy, "keeps its copy there");
    }

    const { connector, settings } = output;
    const unfitting = unfittingKey(sink, connector);
    if (unfitting !== undefined) refuse([unfitting[0]], `a ${connector.name} sink ${unfitting[1]}`);
    const member = Object.keys(sinks).find((other) => other.startsWith(`${name}.`));
    if (member !== undefined && sourceOf(config, source)?.tables !== undefined)
      refuse([], `its tables' sinks are named ${name}.<table>, so give the sink ${member} another name`);
    const others = earlier.get(connector) ?? [];
    const checks: SinkChecks = {
      sink: name,
      source,
      types: sink.type,
      oversized: sink.oversized ?? "fail",
      database: sourceOf(config, source)?.lancedb,
      refuse: (keys, cause) => refuse([connector.name, ...keys], cause),
      claim: (keys, place, how) => claim([connector.name, ...keys], place, how),
    };
    connector.check(settings, checks, others);
    earlier.set(connector, [...others, { ...checks, settings }]);
  }
}

/** As far as that needs no source. */
function checkView(sink: SinkConfig, refuse: SinkChecks["refuse"]): void {
  const { start = "", mask, mask_secret } = sink;
  if ((mask === undefined) !== (mask_secret === undefined))
    refuse([mask === undefined ? "mask_secret" : "mask"], "set both mask and mask_secret, or neither");
  const { where, include } = filtersOfSink(sink);
  const checks = {
    where: () => new Filter({ where }),
    include: () => new Filter({ include }),
    mask: () => new Filter({ mask_names: mask }),
    start: () => isTimePoint(start) && timeOf(start),
  };
  for (const [key, check] of Object.entries(checks)) {
    try {
      check();
    } catch (error) {
      refuse([key], messageOf(error));
    }
  }
}

/** A key that means nothing for this connector, and why. */
function unfittingKey(
  sink: SinkConfig,
  { keeps, hasDeadLetters }: Connector,
): [key: string, cause: string] | undefined {
  const ofEvents = (["oversized", "max_event_bytes"] as const).find((key) => sink[key] !== undefined);
  if (keeps !== undefined && ofEvents !== undefined) return [ofEvents, `writes no events, so it has no ${ofEvents}`];
  if (sink.oversized === "dead_letter" && hasDeadLetters !== true)
    return ["oversized", "has no place for dead letters, so oversized must be fail or reference"];
  if (keeps !== "rows") return undefined;
  if (sink.op !== undefined)
    return ["op", "holds the source's current rows, so it needs every kind of change; remove op"];
  const { start = "snapshot" } = sink;
  return start === "snapshot" ? undefined : ["start", "holds all of the source's rows, so start must be snapshot"];
}
