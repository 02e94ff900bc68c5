/** Each scenario file runs unchanged against the library, the command and a server. */
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { parse } from "yaml";
import { openGraph } from "../../src/index.js";
import { json, served } from "../server/shop.js";
import { graphfeed, ROOT } from "../support/command.js";
import { newGraph, put } from "../support/graphs.js";
import { linesOf, textOf } from "../support/replay.js";
import { sample } from "../support/sample.js";

const FOLDER = join(ROOT, "test/scenarios");

/** Each answers the body, or `{code}`. */
const DRIVERS = {
  "the library": async ({ uri }) => {
    const graph = await openGraph(uri);
    return (verb, request) => graph[verb](request).catch(({ code }) => ({ code }));
  },
  "the command":
    async ({ uri }) =>
    async (verb, { query, params, branch, if_commit }) => {
      const flags = Object.entries({ params: params && JSON.stringify(params), branch, "if-commit": if_commit });
      const given = flags.flatMap(([name, value]) => (value ? [`--${name}`, value] : []));
      return JSON.parse((await graphfeed([verb, "--store", uri, "--json", "-e", query, ...given])).stdout);
    },
  "a server": async (graph) => {
    const { ask } = await served(graph);
    return async (verb, { if_commit, ...body }) =>
      (
        await (if_commit
          ? ask("mutate/if-graph-commit", json(body, { "Omnigraph-If-Graph-Commit": if_commit }))
          : ask(verb, json(body)))
      ).body;
  },
};

const files = readdirSync(FOLDER).filter((name) => name.endsWith(".yaml"));

describe.each(files)("%s", (file) => {
  // The command starts a process for each step.
  const drivers = Object.keys(DRIVERS).filter((name) => name !== "the command" || sample(files, 1).includes(file));
  it.each(drivers)("holds through %s", async (driver) => {
    const { schema, seed, steps } = parse(readFileSync(join(FOLDER, file), "utf8"));
    const graph = await newGraph(schema);
    await put(graph, seed);
    const send = await DRIVERS[driver](graph);
    const commits = {};
    for (const written of steps) {
      const text = JSON.stringify(written).replace(/<(\w+)>/g, (_, name) => commits[name]);
      const { query, mutate, ids, answer = {}, rows, error, call, ...request } = JSON.parse(text);
      if (ids) {
        expect(linesOf(await textOf(await graph.export({}))).map((line) => JSON.parse(line).id)).toEqual(ids);
        continue;
      }
      const body = await send(query ? "query" : "mutate", { query: query ?? mutate, ...request });
      expect(body.code, `${text}: ${body.error}`).toBe(error);
      expect(body, text).toMatchObject({ ...answer, ...(rows && { rows }) });
      if (call) commits[call] = body.commit.graph_commit_id;
    }
  });
});
