import { dirname, resolve } from "node:path";
import { quote } from "../../feed/errors.js";
import { GRAPH_ID } from "../client/protocol.js";
import { type Config, ConfigShape } from "./config-shape.js";
import { inFile, readUserText } from "./user-files.js";
import { YamlFile } from "./yaml-file.js";

const SINK_NAME = /^[A-Za-z0-9_.-]{1,128}$/;

/** Paths in the answer are absolute. */
export async function readConfig(path: string): Promise<Config> {
  const text = await readUserText(path, "the configuration");
  return inFile(path, () => {
    const file = new YamlFile(text);
    file.expand(process.env);
    const config = file.read(ConfigShape);
    checkSources(file, config);

    const located = (place: string): string =>
      /^[a-z][a-z0-9+.-]*:\/\//i.test(place) ? place : resolve(dirname(path), place);
    for (const source of Object.values(config.sources)) {
      if (source.store !== undefined) source.store = located(source.store);
      if (source.policy !== undefined) source.policy = located(source.policy);
      if (source.lancedb !== undefined) source.lancedb = located(source.lancedb);
    }
    for (const sink of Object.values(config.sinks ?? {}))
      if (sink.keep_copy !== undefined) sink.keep_copy = located(sink.keep_copy);
    checkSinks(file, config);
    if (config.server?.tokens_file !== undefined) config.server.tokens_file = located(config.server.tokens_file);
    if (config.server?.policy !== undefined) config.server.policy = located(config.server.policy);
    if (config.state !== undefined) config.state = located(config.state);
    return Promise.resolve(config);
  });
}

function checkSources(file: YamlFile, { sources }: Config): void {
  const ids = Object.keys(sources);
  if (ids.length === 0) throw file.error(["sources"], "name at least one source");
  const badId = ids.find((id) => !GRAPH_ID.test(id));
  if (badId !== undefined)
    throw file.error(["sources", badId], `a source's name is 1 to 64 letters, digits and '-', not ${quote(badId)}`);

  for (const [id, source] of Object.entries(sources)) {
    const other = Object.keys(source).find((key) => key !== "store" && key !== "policy");
    if (source.store !== undefined && other !== undefined)
      throw file.error(["sources", id, other], `${other} is for a LanceDB table, and store names a graph`);
    if (source.store === undefined && (source.lancedb === undefined || source.table === undefined))
      throw file.error(["sources", id], "a source needs store, or lancedb and table");
  }
}

function checkSinks(file: YamlFile, { sources, sinks = {} }: Config): void {
  const ids = Object.keys(sources);
  const outputs = new Map<string, string>();
  const copies = new Map<string, string>();
  for (const [name, { source, start = "snapshot", keep_copy, kafka }] of Object.entries(sinks)) {
    const at = (...keys: string[]): string[] => ["sinks", name, ...keys];
    if (!SINK_NAME.test(name))
      throw file.error(at(), `a sink's name is 1 to 128 letters, digits, '.', '-' and '_', not ${quote(name)}`);
    if (!ids.includes(source))
      throw file.error(at("source"), `there is no source ${quote(source)}; there is ${ids.join(", ")}`);
    if (!/^(snapshot|now|beginning|after:.+)$/.test(start)) {
      throw file.error(at("start"), "start must be snapshot, now, beginning or after:<commit id>");
    }
    if (keep_copy !== undefined) {
      if (sources[source]?.lancedb === undefined) throw file.error(at("keep_copy"), "keep_copy is for a LanceDB table");
      const keeper = copies.get(keep_copy);
      if (keeper !== undefined) throw file.error(at("keep_copy"), `the sink ${keeper} keeps its copy there too`);
      copies.set(keep_copy, name);
    }
    const output = JSON.stringify([kafka.brokers.toSorted(), kafka.topic_prefix ?? name]);
    const rival = outputs.get(output);
    if (rival !== undefined)
      throw file.error(at("kafka", "topic_prefix"), `the sink ${rival} has this topic_prefix too`);
    outputs.set(output, name);
  }
}
