import { describe, expect, it } from "vitest";
import { Filter } from "../../feed/view/filter.js";
import { placeOf } from "../../feed/changes/place.js";
import { baseline } from "../../feed/paging/baseline.js";
import { commitChanges } from "../../feed/paging/commit-changes.js";
import { history } from "../../feed/paging/history.js";
import { writeToken } from "../../feed/paging/token.js";
import { refusal } from "../support/graphs.js";
import { MemorySource, nodeType, TEXT } from "../support/memory-source.js";
import { readFeed, textOf } from "../support/replay.js";
import { pollPage as poll } from "../support/subscriptions.js";

const A = nodeType("type-2", "A");
const B = nodeType("type-1", "B");
const brief = ({ blocks }) =>
  blocks.map(({ changes }) => changes.map(JSON.parse).map(({ type, op, id }) => `${op} ${type.name}.${id}`));

/** Two commits of three changes each. */
function sample() {
  const source = new MemorySource([A, B]);
  source.add([
    [A, { a: ["1"], b: ["1"] }],
    [B, { c: ["1"] }],
  ]);
  source.add([
    [A, { a: ["2"], d: ["1"] }],
    [B, { c: ["1"] }],
  ]);
  return source;
}

describe("a page", () => {
  it("orders by type id, not by name, then by entity id", async () => {
    expect(brief(await poll(sample(), { start: "beginning" }))).toEqual([
      ["insert B.c", "insert A.a", "insert A.b"],
      ["update A.a", "delete A.b", "insert A.d"],
    ]);
  });

  it("has a token and no cursor inside a block, and the next page repeats the cause", async () => {
    const source = sample();
    const first = await poll(source, { start: "beginning", limit: 4 });
    expect(Object.keys(first)).toEqual(["blocks", "next_page_token"]);
    const second = await poll(source, { page_token: first.next_page_token });
    expect(second.blocks[0].cause).toEqual(first.blocks[1].cause);
    expect(brief(second)).toEqual([["delete A.b", "insert A.d"]]);
    expect(Object.keys(second)).toEqual(["blocks", "cursor", "caught_up"]);
  });

  it("has a cursor when it fills up exactly at the end of a block", async () => {
    const first = await poll(sample(), { start: "beginning", limit: 3 });
    expect(first).toMatchObject({ blocks: [{}], cursor: expect.any(String), caught_up: false });
  });

  it("is the same when its token is replayed after later commits", async () => {
    const source = sample();
    const { next_page_token } = await poll(source, { start: "beginning", limit: 1 });
    const before = await poll(source, { page_token: next_page_token });
    source.add([
      [A, {}],
      [B, {}],
    ]);
    expect(await poll(source, { page_token: next_page_token })).toEqual(before);
    expect(before.caught_up).toBe(true);
  });

  it("looks at 128 commits, so a filter that matches nothing still moves the cursor", async () => {
    const source = new MemorySource([A, B]);
    for (let n = 0; n < 300; n++)
      source.add([
        [A, {}],
        [B, { c: [String(n)] }],
      ]);
    const first = await poll(source, { start: "beginning", type: ["A"] });
    expect([first.blocks.length, first.caught_up]).toEqual([128, false]);
    expect(await readFeed((request) => poll(source, request), { cursor: first.cursor, type: ["A"] })).toMatchObject({
      pages: 2,
      changes: [],
    });
    expect(source.rowReads).toBe(0);
  });

  it("closes near 4 MiB, but always holds one change", async () => {
    const source = new MemorySource([A]);
    const mib = (count) => ["x".repeat(count << 20)];
    source.add([[A, { a: mib(1), b: mib(2), c: mib(5), d: mib(1) }]]);
    const sizes = [];
    await readFeed(
      async (request) => {
        const found = await poll(source, request);
        sizes.push(found.blocks[0].changes.length);
        return found;
      },
      { start: "beginning" },
    );
    expect(sizes).toEqual([2, 1, 1]);
  });

  it("ends with `until`", async () => {
    const source = sample();
    const until = source.commits[1].id;
    const first = await poll(source, { start: "beginning", until });
    expect([first.blocks.length, first.caught_up]).toEqual([1, true]);
    const past = await poll(source, { start: "now", until });
    expect(past).toEqual(await poll(source, {}));
  });

  it("ORs a filter's values and ANDs its parameters", async () => {
    const filtered = async (filter) => brief(await poll(sample(), { start: "beginning", ...filter })).flat();
    expect(await filtered({ type: ["A"], op: ["delete", "update"] })).toEqual(["update A.a", "delete A.b"]);
    expect(await filtered({ type: ["B", "Unknown"] })).toEqual(["insert B.c"]);
    expect(await filtered({ kind: ["edge"] })).toEqual([]);
  });

  it.each([
    [{ limit: 0 }, "bad_request"],
    [{ limit: 1.5 }, "bad_request"],
    [{ limit: 8193 }, "payload_too_large"],
    [{ kind: ["vertex"] }, "bad_request"],
    [{ op: ["upsert"] }, "bad_request"],
    [{ start: "later" }, "bad_request"],
    [{ start: "now", cursor: "x" }, "bad_request"],
  ])("is refused for %j", async (request, code) => {
    expect((await refusal(poll(sample(), request))).code).toBe(code);
  });
});

describe("a cursor or token", () => {
  const rejection = async (call) => {
    const { code, message } = await refusal(call);
    expect([code, message.slice(0, 24)]).toEqual(["bad_request", "change cursor rejected: "]);
    return message;
  };

  it("ignores the order and repeats of its filters, and refuses other ones", async () => {
    const source = sample();
    const { cursor } = await poll(source, { op: ["insert", "delete"] });
    expect((await poll(source, { cursor, op: ["delete", "insert", "delete"] })).cursor).toBe(cursor);
    for (const other of [{}, { op: ["insert"] }, { op: ["insert", "delete"], kind: ["node"] }]) {
      expect(await rejection(poll(source, { cursor, ...other }))).toContain("other filters");
    }
  });

  it("from a baseline is bound to all three filters, though op does not narrow its records", async () => {
    const source = sample();
    const { records, handshake } = await baseline(source, { type: ["B"], op: ["delete"] });
    expect(await textOf(records)).toBe('{"type":"B","id":"c","data":{"text":"1"}}\n');
    await rejection(poll(source, { cursor: handshake.resume_cursor, type: ["B"] }));
    expect((await poll(source, { cursor: handshake.resume_cursor, type: ["B"], op: ["delete"] })).caught_up).toBe(true);
  });

  it("serves only its own purpose", async () => {
    const source = sample();
    const id = source.commits[1].id;
    const tokens = [
      (await poll(source, {})).cursor,
      (await poll(source, { start: "beginning", limit: 1 })).next_page_token,
      (await commitChanges(source, id, { limit: 1 })).next_page_token,
      (await history(source, { limit: 1 })).next_page_token,
    ];
    const uses = [
      (cursor) => poll(source, { cursor }),
      (page_token) => poll(source, { page_token }),
      (page_token) => commitChanges(source, id, { page_token }),
      (page_token) => history(source, { page_token }),
    ];
    for (const [index, use] of uses.entries()) {
      await use(tokens[index]);
      for (const token of tokens.toSpliced(index, 1)) expect(await rejection(use(token))).toContain("is needed");
    }
    expect(await rejection(commitChanges(source, source.commits[2].id, { page_token: tokens[2] }))).toContain(
      "another commit",
    );
  });

  it("is refused with any character changed, cut short, empty or too long", async () => {
    const source = sample();
    const { cursor } = await poll(source, {});
    for (let at = 0; at < cursor.length; at++) {
      await rejection(
        poll(source, { cursor: cursor.slice(0, at) + (cursor[at] === "A" ? "B" : "A") + cursor.slice(at + 1) }),
      );
      await rejection(poll(source, { cursor: cursor.slice(0, at) }));
    }
    expect(await rejection(poll(source, { cursor: "A".repeat(4097) }))).toContain("longer than 4096");
  });

  it("from a recreated branch is refused", async () => {
    const source = sample();
    const { cursor } = await poll(source, {});
    source.life = "1";
    expect(await rejection(poll(source, { cursor }))).toContain("deleted and created again");
  });

  it("is refused when history was rolled back past it, also once other commits fill its depth", async () => {
    const source = sample();
    const { cursor } = await poll(source, {});
    const lost = source.commits.pop();
    await rejection(poll(source, { cursor }));
    source.commits.push({ ...lost, id: "another" });
    expect(await rejection(poll(source, { cursor }))).toContain("not in this branch's history");
  });

  it("that is well formed but untrue is refused", async () => {
    const source = sample();
    const scope = { head: await source.head("main"), filter: new Filter({}) };
    const [root, first, second] = source.commits;
    const sound = { at: first, tip: second, stop: 2, place: placeOf(A, "a") };
    await poll(source, { page_token: writeToken("feed", scope, sound) });
    for (const edit of [
      { at: root },
      { at: { id: second.id, depth: 1 } },
      { tip: { id: "elsewhere", depth: 2 } },
      { stop: 3 },
      { stop: undefined },
      { place: undefined },
      { place: placeOf(A, "aa") },
      { place: placeOf(A, "z") },
      { place: placeOf(nodeType("type-9", "C"), "a") },
    ]) {
      await rejection(poll(source, { page_token: writeToken("feed", scope, { ...sound, ...edit }) }));
    }
  });
});

describe("a commit list", () => {
  it("stays with the head that its first page saw", async () => {
    const source = sample();
    const first = await history(source, { limit: 2 });
    source.add([
      [A, {}],
      [B, {}],
    ]);
    const second = await history(source, { page_token: first.next_page_token });
    expect([...first.commits, ...second.commits].map((commit) => commit.graph_manifest_version)).toEqual([3, 2, 1]);
    expect(second).toEqual({ commits: expect.any(Array), head_commit_id: first.head_commit_id });
    for (const limit of [0, 1001]) expect((await refusal(history(source, { limit }))).code).toBe("bad_request");
  });
});

describe("what cannot be told", () => {
  it("is a 410 after the readable blocks, with no partial block", async () => {
    const source = sample();
    source.add([
      [A, { e: ["1"] }],
      [B, { c: ["2"] }],
    ]);
    const broken = source.commits[3];
    source.removed.add(broken.pins[0].state);
    const first = await poll(source, { cursor: (await poll(source, { start: "beginning", limit: 3 })).cursor });
    expect([first.blocks.length, first.caught_up]).toEqual([1, false]);
    expect(await refusal(poll(source, { cursor: first.cursor }))).toMatchObject({
      code: "change_feed_gap",
      details: { change_feed_gap: { first_unreadable_commit_id: broken.id, cursor: first.cursor } },
    });
  });

  it("is not a gap when a read merely fails", async () => {
    const source = sample();
    source.rows = () => {
      throw new Error("timed out");
    };
    expect((await refusal(poll(source, { start: "beginning" }))).message).toBe("timed out");
  });

  it("includes the first commit's changes", async () => {
    const source = sample();
    const { details } = await refusal(commitChanges(source, source.commits[0].id, {}));
    expect(details.change_diff_refusal).toEqual({ reason: "parentless_commit", graph_commit_id: source.commits[0].id });
  });

  it.each([
    ["a changed type whose properties differ", [nodeType(A.id, "A", { text: TEXT, more: TEXT }), { a: ["3"] }]],
    ["a type that is dropped and added again", [nodeType("type-3", "A"), { a: ["2"], d: ["1"] }]],
  ])("includes %s, whatever the filter", async (_, table) => {
    const source = sample();
    const id = source.add([table, [B, { c: ["1"] }]]);
    const { details } = await refusal(commitChanges(source, id, { type: ["B"] }));
    expect(details.change_diff_refusal).toEqual({ reason: "schema_boundary", graph_commit_id: id, type_name: "A" });
    expect(await poll(source, { start: "beginning" })).toMatchObject({ blocks: [{}, {}], caught_up: false });
  });

  it("does not include a renamed type or a new empty one", async () => {
    const source = sample();
    const id = source.add([
      [{ ...A, name: "Renamed" }, { a: ["2"] }],
      [B, { c: ["1"] }],
      [nodeType("type-0", "New"), {}],
    ]);
    expect(brief({ blocks: [await commitChanges(source, id, {})] })).toEqual([["delete Renamed.d"]]);
  });
});
