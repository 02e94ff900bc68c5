/** A strict Omnigraph with its data in memory. It shares no code with graphfeed, and refuses all that Omnigraph refuses. */
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { afterAll } from "vitest";

export const SCHEMA = `node Item { key: String @key  n: I64?  text: String?  day: Date?  at: DateTime?  v: Vector(2)? }`;
const TYPE = { id: "T3_opaque", name: "Item" };
const FILTERS = ["branch", "kind", "type", "op"];

const servers = [];
afterAll(() => servers.splice(0).forEach((server) => (server.closeAllConnections(), server.close())));

export async function listening(handle) {
  const server = createServer(handle).listen(0, "127.0.0.1");
  servers.push(server);
  await once(server, "listening");
  return `http://127.0.0.1:${server.address().port}`;
}

class Refusal {
  constructor(
    readonly status,
    readonly body,
  ) {}
}
const bad = (error) => new Refusal(400, { error, code: "bad_request" });
const sealed = (value) => Buffer.from(JSON.stringify(value)).toString("base64url");

/** `version` is "0.10" or "0.17". They differ in their headers, errors, paging of commits and spelling of values. */
export async function startOmnigraph(version, token = undefined) {
  const old = version === "0.10";
  const commits = [{ id: "01ROOT", changes: [] }];
  const rows = new Map();
  const state = { names: ["key", "n", "text", "day", "at", "v"], schema: SCHEMA, firstKept: 0, baselineCuts: 0 };
  const [requests, refused] = [[], []];

  const spelled = (name, value) => {
    if (value === null || !old) return value;
    if (name === "day") return Date.parse(value) / 86_400_000;
    if (name === "at") return Date.parse(`${value}Z`);
    return name === "v" ? value.map(Math.fround) : value;
  };
  const properties = (row) => Object.fromEntries(state.names.map((name) => [name, spelled(name, row[name] ?? null)]));
  const timeOf = (index) => (Date.UTC(2026, 0, 1) + index * 1000) * 1000;
  const info = (index) => ({
    graph_commit_id: commits[index].id,
    graph_branch: null,
    graph_manifest_version: index + 1,
    parent_commit_id: commits[index - 1]?.id ?? null,
    merged_parent_commit_id: null,
    actor_id: null,
    created_at: timeOf(index),
  });
  const bindingOf = (valuesOf) => JSON.stringify(["kind", "type", "op"].map((name) => valuesOf(name).toSorted()));

  function changes(query) {
    const binding = bindingOf((name) => query.getAll(name));
    const given = ["start", "cursor", "page_token"].filter((name) => query.has(name));
    if (given.length > 1) throw bad("give one position");
    let [after, skipped, cut] = [commits.length - 1, 0, commits.length - 1];
    const start = query.get("start") ?? "now";
    if (given[0] === "cursor" || given[0] === "page_token") {
      let opened;
      try {
        opened = JSON.parse(Buffer.from(query.get(given[0]), "base64url").toString());
      } catch {
        throw bad("change cursor rejected: invalid change feed cursor");
      }
      if (opened.use !== given[0] || opened.binding !== binding) throw bad("change cursor rejected: other filters");
      ({ after, skipped = 0, cut = cut } = opened);
    } else if (start !== "now") {
      after = start === "beginning" ? 0 : commits.findIndex(({ id }) => start === `after:${id}`);
      if (after < 0) throw bad("the start is not on this branch");
    }
    let room = Number(query.get("limit") ?? 1000);
    if (!(room >= 1 && room <= 8192)) throw bad("limit is out of range");
    const blocks = [];
    for (; after < cut && room > 0; after++, skipped = 0) {
      const { id, changes: all, boundary } = commits[after + 1];
      if ((boundary || after < state.firstKept) && blocks.length > 0) break;
      if (after < state.firstKept) {
        const gap = { change_feed_gap: { first_unreadable_commit_id: id } };
        throw new Refusal(410, { error: "change feed gap", ...(!old && { code: "change_feed_gap" }), ...gap });
      }
      if (boundary) {
        const change_diff_refusal = { reason: "schema_boundary", graph_commit_id: id, type_name: "Item" };
        throw new Refusal(409, { error: "an unprovable schema boundary", code: "conflict", change_diff_refusal });
      }
      const rest = all.filter(({ op }) => !query.has("op") || query.getAll("op").includes(op)).slice(skipped);
      const cause = { graph_commit_id: id, parent_commit_id: commits[after].id, authored_branch: "main" };
      blocks.push({ cause: { ...cause, authored_at: timeOf(after + 1) }, changes: rest.slice(0, room) });
      if (rest.length > room)
        return { blocks, next_page_token: sealed({ use: "page_token", binding, after, skipped: skipped + room, cut }) };
      room -= rest.length;
    }
    return { blocks, cursor: sealed({ use: "cursor", binding, after }), caught_up: after === cut };
  }

  function baseline(body, response) {
    const unknown = Object.keys(body).find((name) => !FILTERS.includes(name));
    if (unknown !== undefined) throw bad(`unknown field '${unknown}'`);
    const lines = [...rows.keys()].sort().map((id) => {
      const data = properties(rows.get(id));
      return old ? { type: "Item", data: { id, ...data } } : { type: "Item", id, data };
    });
    const resume_cursor = sealed({
      use: "cursor",
      binding: bindingOf((name) => body[name] ?? []),
      after: commits.length - 1,
    });
    lines.push({ baseline: { snapshot_commit_id: commits.at(-1).id, resume_cursor } });
    response.writeHead(200, { "Content-Type": "application/x-ndjson; charset=utf-8" });
    const all = lines.map((line) => `${JSON.stringify(line)}\n`);
    if (state.baselineCuts === 0) return void response.end(all.join(""));
    // One cut breaks the connection, and the next ends the answer as if it were whole.
    if (state.baselineCuts-- % 2 === 0) response.write(all[0], () => response.destroy());
    else response.end(all[0]);
  }

  function history(query) {
    const listed = commits.map((_, index) => info(index)).reverse();
    const limit = Number(query.get("limit") ?? Infinity);
    return { commits: listed.slice(0, limit), ...(listed.length > limit && { next_page_token: "more" }) };
  }

  const routes = {
    "GET /changes": [[...FILTERS, "limit", "start", "cursor", "page_token"], changes],
    "GET /schema": [[], () => ({ schema_source: state.schema })],
    "GET /commits": [old ? ["branch"] : ["branch", "limit"], history],
    "GET /snapshot": [
      ["branch"],
      () => ({ datasets: [{ entity_kind: "node", type_name: "Item", entity_count: rows.size }] }),
    ],
    "POST /changes/baseline": [[], (_, body, response) => baseline(JSON.parse(body), response)],
  };

  const url = await listening(async (request, response) => {
    const { pathname, searchParams } = new URL(request.url, "http://127.0.0.1");
    const path = pathname.replace(/^\/graphs\/g/, "");
    const body = await text(request);
    requests.push(`${request.method} ${path}`);
    if (omnigraph.meddle?.(path, response)) return;
    if (!old) response.setHeader("Omnigraph-Http-Api", "0.14");
    const send = (status, answer) =>
      response.writeHead(status, { "Content-Type": "application/json" }).end(JSON.stringify(answer));
    try {
      const { authorization } = request.headers;
      if (token !== undefined && authorization !== `Bearer ${token}`)
        throw new Refusal(401, { error: `${authorization} is not known`, code: "unauthorized" });
      if (!old && request.headers["omnigraph-http-api"] !== "0.14") throw bad("the API's version is missing");
      const index = commits.findIndex(({ id }) => path === `/commits/${id}`);
      const [known, answer] = routes[`${request.method} ${path}`] ?? [[], index < 0 ? undefined : () => info(index)];
      if (answer === undefined) throw new Refusal(404, { error: "not found", code: "not_found" });
      const unknown = [...searchParams.keys()].find((name) => !known.includes(name));
      if (unknown !== undefined) throw bad(`unknown query parameter '${unknown}'`);
      const answered = answer(searchParams, body, response);
      if (answered !== undefined) send(200, answered);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      if (error.status === 400 || error.status === 404) refused.push(`${request.url}: ${error.body.error}`);
      send(error.status, { ...error.body, ...(!old && { disposition: { effects: "none", action: "refresh" } }) });
    }
  });

  const commit = (made) => commits[commits.push({ id: `01COMMIT${commits.length}`, ...made }) - 1].id;
  const omnigraph = {
    url,
    /** It may answer in the server's place, or not at all, and then returns true. */
    meddle: undefined,
    source: { server: url, graph: "g" },
    flags: ["--server", url, "--graph", "g"],
    requests,
    /** The requests that a client of Omnigraph should never have sent. */
    refused,
    /** Takes each key's new row, or null to delete it. Returns the commit's id. */
    write(edits) {
      const made = Object.entries(edits)
        .sort(([a], [b]) => (a < b ? -1 : 1))
        .map(([id, data]) => {
          const [before, after] = [rows.get(id), data && { key: id, ...data }];
          if (after) rows.set(id, after);
          else rows.delete(id);
          const op = !before ? "insert" : after ? "update" : "delete";
          const images = {
            ...(before && { before: { properties: properties(before) } }),
            ...(after && { after: { properties: properties(after) } }),
          };
          return { kind: "node", type: TYPE, id, op, ...images };
        });
      return commit({ changes: made });
    },
    addProperty(name) {
      state.names.push(name);
      state.schema = state.schema.replace(/}$/, ` ${name}: String? }`);
      return commit({ changes: [], boundary: true });
    },
    /** Changes the schema's text, and with `renamed` a property's name in the rows too. */
    editSchema(edit, [from, to] = []) {
      state.schema = edit(state.schema);
      state.names = state.names.map((name) => (name === from ? to : name));
      if (from !== undefined) for (const row of rows.values()) row[to] = row[from];
      return commit({ changes: [], boundary: from !== undefined });
    },
    cleanUp: () => void (state.firstKept = commits.length - 1),
    cutBaselines: (count) => void (state.baselineCuts = count),
  };
  return omnigraph;
}
