/** Anyone can make a token with a right checksum, so these are made from real ones with other contents. */
import { hash } from "node:crypto";
import { expect, test } from "vitest";
import { newGraph, put } from "../support/graphs.js";
import { seeded, seeds } from "../support/random.js";
import { sized } from "../support/sample.js";
import { snapshotRows } from "../support/subscriptions.js";
import { docs, newTable, range } from "../support/tables.js";
import { attempt, mutated, Shares } from "./inputs.js";

const opened = (token) => JSON.parse(Buffer.from(token, "base64url").subarray(0, -6).toString());
const sealed = (text) =>
  Buffer.concat([Buffer.from(text), hash("sha256", Buffer.from(text), "buffer").subarray(0, 6)]).toString("base64url");
const ODD = [
  ...[
    null,
    true,
    0,
    1,
    2,
    3,
    -1,
    1.5,
    129,
    2 ** 53,
    1e300,
    "",
    "main",
    "node",
    "edge",
    "../graph.json",
    "\0",
    "\ud800",
  ],
  ...["'", "x".repeat(400), "v1", "v99-000000000000", [], [""], [[]], {}, ["", 0], ["node", "", "", ""]],
];

/** Each way to go on from a token, on one branch. Each answers its page and the next token. */
function readers(source, branch, [first, last], filters) {
  const paging = { limit: 2, ...filters };
  return {
    cursor: (cursor) =>
      source.poll({ branch, ...filters, ...(cursor ? { cursor } : { start: "beginning", until: first }) }),
    feed: (page_token) => source.poll({ branch, ...paging, ...(page_token ? { page_token } : { start: "beginning" }) }),
    history: (page_token) => source.commits({ branch, limit: 1, page_token }),
    commit: (page_token) => source.commitChanges(last, { ...paging, page_token }),
    diff: (page_token) => source.diff({ from: first, to: branch, ...paging, page_token }),
    review: (page_token) => source.branchDiff({ source: branch, ...paging, page_token }),
    snapshot: async (page_token) => {
      const { changes, end } = await snapshotRows(source.source, { branch, ...paging, page_token });
      return { changes, ...end };
    },
  };
}

async function tokensOf(reads) {
  const tokens = [];
  for (const read of Object.values(reads)) {
    const page = await read(undefined);
    for (let token = page.next_page_token ?? page.cursor; token; token = (await read(token)).next_page_token)
      tokens.push({ read, token });
  }
  return tokens;
}

/** `own` are the tokens of the branch that is read. Parts of `others` are put into them. */
async function fuzz(random, own, others, hidden: readonly string[], gaps = false) {
  const shares = new Shares();
  const donors = [...own, ...others].map(({ token }) => opened(token));
  const points = donors.flatMap(({ at, from, tip }) => [at, from, tip].filter(Boolean));
  for (let round = 0; round < 700; round++) {
    const { read, token } = random.pick(own);
    const fields = opened(token);
    for (let edits = 1 + random.below(2); edits > 0; edits--) {
      const name = random.pick([
        "at",
        "at",
        "from",
        "tip",
        "stop",
        "place",
        "place",
        "aliases",
        ...Object.keys(fields).slice(0, random.below(8)),
      ]);
      const part = random.below(fields[name]?.length ?? 0);
      const given = random.pick([
        random.pick(donors)[name],
        ["at", "from", "tip"].includes(name) ? random.pick(points) : random.pick(donors)[name],
        random.pick(ODD),
      ]);
      if (Array.isArray(fields[name]) && random.chance(0.4))
        fields[name] = fields[name].toSpliced(part, 1, given?.[part] ?? given);
      else fields[name] = given;
    }
    const forged = random.pick([
      ...Array(7).fill(() => sealed(JSON.stringify(fields))),
      () => sealed(mutated(random, JSON.stringify(fields))),
      () => mutated(random, token) || "x",
      () => random.pick(others).token,
    ])();
    const { result, error } = await attempt(fields, () => read(forged));
    const told = JSON.stringify(result ?? [error.message, error.details]);
    for (const secret of hidden) expect(told, JSON.stringify(fields)).not.toContain(secret);
    if (error !== undefined && !(gaps && error.code === "change_feed_gap"))
      expect(error.message, JSON.stringify(fields)).toMatch(/^change cursor rejected: /);
    shares.add(
      error === undefined || error.code === "change_feed_gap"
        ? "answered"
        : /damaged|longer/.test(error.message)
          ? "damaged"
          : "rejected for its contents",
    );
  }
  shares.expectAtLeast({ answered: 0.1, "rejected for its contents": 0.1 });
}

test.each(seeds(sized(1, 2)))(
  "a forged token of a graph is answered or rejected, and never shows another branch (seed %i)",
  async (seed) => {
    const graph = await newGraph("node A { k: String @key  note: String? } node B {} edge L: A -> A");
    const write = (branch, word) =>
      put(
        graph,
        [
          ...range(3).map((k) => ({ type: "A", data: { k: `${word}${k}`, note: "excluded-value" } })),
          { edge: "L", from: `${word}0`, to: `${word}1` },
        ],
        "merge",
        { branch },
      );
    const first = await write("main", "base");
    const last = {};
    for (const name of ["open", "closed"]) {
      await graph.createBranch({ name });
      for (const step of ["a", "b"]) last[name] = await write(name, `${name}-value-${step}`);
    }
    const proposal = await graph.mutate({
      query: 'query q() as commit { insert A { k: "closed-value" } }',
      branch: "open",
    });
    const filters = seed % 2 === 0 ? { exclude: ["A.note"] } : {};
    const reader = graph.for({ actor: "ines", allows: (_action, branch) => branch !== "closed" });
    const own = await tokensOf(readers(reader, "open", [first, last.open], filters));
    const others = await tokensOf(readers(graph, "closed", [first, last.closed], filters));
    others.push({ token: sealed(JSON.stringify({ at: [proposal.commit.graph_commit_id, 4] })) });
    await fuzz(seeded(seed), own, others, [
      "closed-value",
      last.closed,
      graph.uri,
      ...(filters.exclude ? ["excluded-value"] : []),
    ]);
  },
);

test.each(seeds(sized(1, 2)))(
  "a forged token of a table is answered or rejected, and never shows another table (seed %i)",
  async (seed) => {
    const tokensFor = async (word) => {
      const table = await newTable(docs(range(5), word));
      await table.upsert(docs(range(5, 3), `${word}2`));
      await table.owner.delete("id < 4");
      const source = await table.open();
      const reads = readers(source, "main", ["v2", "v3"], {});
      delete reads.review;
      return { tokens: await tokensOf(reads), table };
    };
    const [own, other] = [await tokensFor("open"), await tokensFor("closed-value")];
    // A version that is gone is taken at a token's word.
    const cleans = seed % 2 === 0;
    if (cleans) await own.table.cleanUp();
    await fuzz(seeded(seed), own.tokens, other.tokens, ["closed-value", own.table.root], cleans);
  },
);
