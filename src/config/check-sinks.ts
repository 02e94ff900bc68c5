/** What a configuration's shape cannot say about its sinks. */
import { CONNECTORS } from "../../connectors/all-connectors.js";
import type { Connector, SinkChecks } from "../../connectors/connector.js";
import { redisOrigin } from "../../connectors/redis/address.js";
import { messageOf, quote } from "../../feed/errors.js";
import { didYouMean } from "../../feed/suggest.js";
import { type Config, connectorsOf } from "./config-shape.js";
import type { YamlFile } from "./yaml-file.js";

const SINK_NAME = /^[A-Za-z0-9_.-]{1,128}$/;

export function checkSinks(file: YamlFile, { sources, sinks = {}, coordination }: Config): void {
  try {
    if (coordination !== undefined) redisOrigin(coordination.redis);
  } catch (error) {
    throw file.error(["coordination", "redis"], messageOf(error));
  }
  const ids = Object.keys(sources);
  const owners = new Map<string, string>();
  const earlier = new Map<Connector, Map<string, unknown>>();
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
      refuse([], `a sink's name is 1 to 128 letters, digits, '.', '-' and '_', not ${quote(name)}`);
    if (!ids.includes(source))
      refuse(["source"], `there is no source ${quote(source)}; there is ${ids.join(", ")}${didYouMean(source, ids)}`);
    if (!/^(snapshot|now|beginning|after:.+)$/.test(start))
      refuse(["start"], "start must be snapshot, now, beginning or after:<commit id>");
    const [output, second] = connectorsOf(sink);
    if (output === undefined || second !== undefined) {
      const names = CONNECTORS.map((connector) => connector.name).join(", ");
      refuse(second === undefined ? [] : [second.connector.name], `a sink needs exactly one of ${names}`);
    }
    if (keep_copy !== undefined) {
      if (sources[source]?.lancedb === undefined) refuse(["keep_copy"], "keep_copy is for a LanceDB table");
      claim(["keep_copy"], keep_copy, "keeps its copy there");
    }

    const { connector, settings } = output;
    const others = earlier.get(connector) ?? new Map<string, unknown>();
    const checks: SinkChecks = {
      sink: name,
      refuse: (keys, cause) => refuse([connector.name, ...keys], cause),
      claim: (keys, place, how) => claim([connector.name, ...keys], place, how),
    };
    connector.check(settings, checks, others);
    earlier.set(connector, others.set(name, settings));
  }
}
