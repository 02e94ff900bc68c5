/**
 * What every Source must do. `make` gives an empty one with one node type, Item {key: string, n: 64-bit integer?,
 * text: string?}, keyed by `key`, and `write(puts, deletes)`, which makes exactly one commit.
 */
import { describe, expect, it } from "vitest";
import { baseline, exportRecords } from "../../feed/paging/baseline.js";
import { commitChanges } from "../../feed/paging/commit-changes.js";
import { diff } from "../../feed/paging/diff.js";
import { history } from "../../feed/paging/history.js";
import { refusal } from "../support/graphs.js";
import { AWKWARD_IDS, byUtf8, seeded } from "../support/random.js";
import { parseExact, readFeed, replay, stateOf, textOf } from "../support/replay.js";
import { pollPage as poll, snapshotRows } from "../support/subscriptions.js";

const feedOf = (source, request) => readFeed((page) => poll(source, page), request);
const exported = async (source) => stateOf(await textOf(await exportRecords(source, {})));
const brief = (changes) => changes.map(parseExact).map(({ op, id }) => `${op} ${id}`);

/** The same source, able only to list rows. */
function slowPath(source) {
  return Object.assign(Object.create(source), { changes: async () => undefined });
}

export function describeSource(name: string, make) {
  describe(`${name} is a Source`, () => {
    it("reports exactly the net change of a mixed write, with both images", async () => {
      const { source, write } = await make();
      await write(["1", "2", "3", "4"].map((key) => ({ key, n: 1n })));
      const { cursor } = await feedOf(source, { start: "now" });
      await write(
        [{ key: "1", n: 9007199254740993n }, { key: "3", n: 1n }, { key: "5" }, { key: "6" }],
        ["2", "absent"],
      );

      const { changes } = await feedOf(source, { cursor });
      expect(brief(changes)).toEqual(["update 1", "delete 2", "insert 5", "insert 6"]);
      expect(changes[0]).toContain(
        '"before":{"properties":{"key":"1","n":1,"text":null}},"after":{"properties":{"key":"1","n":9007199254740993,"text":null}}',
      );
      expect(parseExact(changes[1]).before.properties).toEqual({ key: "2", n: "#1", text: null });
    });

    it("gives an empty block for a rewrite of equal values, and the cursor moves past it", async () => {
      const { source, write } = await make();
      await write([{ key: "a", text: "x" }]);
      const { cursor } = await feedOf(source, { start: "now" });
      await write([{ key: "a", text: "x" }]);
      const next = await feedOf(source, { cursor });
      expect(next.blocks.map((block) => block.changes)).toEqual([[]]);
      expect((await feedOf(source, { cursor: next.cursor })).blocks).toEqual([]);
    });

    it("leaves an excluded property out, and an update of it alone is no change", async () => {
      const { source, write } = await make();
      await write([{ key: "a", n: 1n, text: "secret" }]);
      await write([{ key: "a", n: 1n, text: "secret too" }]);
      await write([{ key: "a", n: 2n, text: "still secret" }]);
      for (const exclude of [["Item.text"], ["*.text"]]) {
        const { changes, cursor } = await feedOf(source, { start: "beginning", exclude });
        expect(brief(changes)).toEqual(["insert a", "update a"]);
        const records = await textOf((await baseline(source, { exclude })).records);
        const { changes: rows } = await snapshotRows(source, { exclude });
        expect([...changes, records, rows[0].json].filter((text) => /text|secret/.test(text))).toEqual([]);
        expect((await refusal(poll(source, { cursor }))).message).toMatch(/^change cursor rejected:/);
      }
      for (const call of [poll, baseline, exportRecords, snapshotRows])
        expect((await refusal(call(source, { exclude: ["Item.Text"] }))).message).toMatch(
          /no property "Item.Text".* Item.text/,
        );
    });

    it("lists what an update changed and quotes 64-bit integers, for a cursor made without either", async () => {
      const { source, write } = await make();
      await write([{ key: "a", n: 1n, text: "x" }]);
      const { cursor } = await feedOf(source, { start: "now" });
      await write([{ key: "a", n: 9007199254740993n, text: "x" }, { key: "b" }]);
      const [update, insert] = (await feedOf(source, { cursor, changed: true, int64: "string" })).changes.map((text) =>
        JSON.parse(text),
      );
      expect([update.changed, update.after.properties.n, insert.changed]).toEqual([
        ["n"],
        "9007199254740993",
        undefined,
      ]);
      expect((await refusal(poll(source, { cursor, vectors: "digest" }))).message).toMatch(/^change cursor rejected:/);
    });

    it("diffs any two commits, either way, on pages that stand while the branch moves", async () => {
      const { source, write } = await make();
      await write([{ key: "gone" }, { key: "reverted", n: 1n }, { key: "updated", n: 1n }]);
      const from = (await source.head("main")).commit.id;
      await write([{ key: "passing" }, { key: "new", n: 1n }, { key: "reverted", n: 2n }], ["gone", "updated"]);
      await write(
        [
          { key: "new", n: 2n },
          { key: "reverted", n: 1n },
          { key: "updated", n: 2n },
        ],
        ["passing"],
      );
      expect(brief((await diff(source, { from: "main", to: from })).changes)).toEqual([
        "insert gone",
        "delete new",
        "update updated",
      ]);
      expect((await diff(source, { from, to: from })).changes).toEqual([]);

      const first = await diff(source, { from, to: "main", limit: 1 });
      await write([{ key: "later" }]);
      const page_token = first.next_page_token;
      const rest = await diff(source, { from, to: "main", page_token });
      expect(brief([...first.changes, ...rest.changes])).toEqual(["delete gone", "insert new", "update updated"]);
      expect([rest.from_commit_id, rest.to_commit_id]).toEqual([from, first.to_commit_id]);
      expect((await refusal(diff(source, { from, to: first.to_commit_id, page_token }))).message).toMatch(
        /^change cursor rejected:/,
      );
      expect((await refusal(diff(source, { from, to: "no such" }))).code).toBe("not_found");
    });

    it("tells null from the empty string", async () => {
      const { source, write } = await make();
      for (const text of ["x", null, ""]) await write([{ key: "a", text }]);
      const { changes } = await feedOf(source, { start: "beginning" });
      expect(changes.map((change) => parseExact(change).after.properties.text)).toEqual(["x", null, ""]);
    });

    it("starts at the beginning, after the head, and never after an unknown commit", async () => {
      const { source, write } = await make();
      await write([{ key: "a" }]);
      const { commit } = await source.head("main");
      expect(brief((await feedOf(source, { start: "beginning" })).changes)).toEqual(["insert a"]);
      expect(await feedOf(source, { start: `after:${commit.id}` })).toMatchObject({
        blocks: [],
        cursor: expect.any(String),
      });
      for (const unknown of ["nope", "", "../graph.json", "01ARZ3NDEKTSV4RRFFQ69G5FAV"]) {
        expect(await source.commit(unknown)).toBeUndefined();
        expect((await refusal(poll(source, { start: `after:${unknown}` }))).code).toBe("bad_request");
      }
      expect((await refusal(source.head("other"))).code).toBe("not_found");
    });

    it("orders awkward ids by their UTF-8 bytes, and pages across each of them", async () => {
      const { source, write } = await make();
      await write(AWKWARD_IDS.map((key) => ({ key })));
      await write(AWKWARD_IDS.map((key) => ({ key, text: key })));
      const sorted = AWKWARD_IDS.toSorted(byUtf8);
      const longest = [];
      const paged = await readFeed(
        async (request) => {
          longest.push(request.page_token?.length ?? 0);
          return poll(source, request);
        },
        { start: "beginning", limit: 1 },
      );
      expect(brief(paged.changes)).toEqual([
        ...sorted.map((id) => `insert ${id}`),
        ...sorted.map((id) => `update ${id}`),
      ]);
      expect(paged.changes.slice(sorted.length).map((change) => parseExact(change).after.properties.text)).toEqual(
        sorted,
      );
      expect(Math.max(...longest)).toBeLessThanOrEqual(4096);
    });

    it("finds each ancestor by depth, as following parents does", async () => {
      const { source, write } = await make();
      for (let n = 0n; n < 5n; n++) await write([{ key: "a", n }]);
      const { commit: tip } = await source.head("main");
      const { commits } = await history(source, {});
      expect(commits.length).toBeGreaterThanOrEqual(5);
      let commit = tip;
      for (const listed of commits) {
        expect(listed.graph_commit_id).toBe(commit.id);
        expect((await source.ancestor(tip, commit.depth)).id).toBe(commit.id);
        commit = commit.parent && (await source.commit(commit.parent));
      }
    });

    it("refuses a cursor from another source", async () => {
      const [one, other] = [await make(), await make()];
      for (const { write } of [one, other]) await write([{ key: "a" }]);
      const { cursor } = await feedOf(one.source, { start: "now" });
      expect((await refusal(poll(other.source, { cursor }))).message).toMatch(
        /^change cursor rejected: .* another source/,
      );
    });

    it("keeps a snapshot at its first commit while the branch moves", async () => {
      const { source, write } = await make();
      await write([{ key: "a" }, { key: "b" }]);
      const first = await snapshotRows(source, { limit: 1 });
      await write([{ key: "c" }], ["b"]);
      const second = await snapshotRows(source, { limit: 1, page_token: first.end.next_page_token });
      expect([...first.changes, ...second.changes].map((row) => row.id)).toEqual(["a", "b"]);
      expect(brief((await feedOf(source, { cursor: second.end.cursor })).changes)).toEqual(["delete b", "insert c"]);
    });

    it("replays from any baseline to the export, and agrees with comparing whole states", async () => {
      const random = seeded(7);
      const { source, write } = await make();
      const keys = Array.from({ length: 30 }, (_, index) => `k${index}`);
      const baselines = [];
      for (let step = 0; step < 12; step++) {
        const named = random.subset(keys);
        const deletes = random.subset(named);
        await write(
          named.filter((key) => !deletes.includes(key)).map((key) => ({ key, n: BigInt(random.below(2)) })),
          deletes,
        );
        const { records, handshake } = await baseline(source, {});
        baselines.push([stateOf(await textOf(records)), handshake.resume_cursor]);
      }

      for (const [state, cursor] of baselines) {
        const { changes } = await feedOf(source, { cursor, limit: 1 + random.below(20) });
        expect(replay(state, changes.map(parseExact))).toEqual(await exported(source));
      }
      const { blocks } = await feedOf(source, { start: "beginning" });
      expect((await feedOf(slowPath(source), { start: "beginning", limit: 7 })).blocks).toEqual(blocks);
      for (const block of blocks) expect(await commitChanges(source, block.cause.graph_commit_id, {})).toEqual(block);
    });
  });
}
