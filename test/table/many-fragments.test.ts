/** What spares a version the look at each of its fragments, against plain models. */
import { expect, it, vi } from "vitest";
import { FragmentReader, unsharedFragments } from "../../connectors/lance/format/fragment-list.js";
import { liveRowsIn, readFragment } from "../../connectors/lance/format/fragments.js";
import { delimitedField, Message, numberField } from "../../connectors/lance/format/message.js";
import { VersionReader } from "../../connectors/lance/version-reader.js";
import { ChecksumRuns } from "../../src/table/checksum-runs.js";
import { seeded, seeds } from "../support/random.js";
import { brief, docs, feedOf, newTable, range } from "../support/tables.js";

function encoded({ id, rows, deleted }) {
  const file = delimitedField(2, delimitedField(1, Buffer.from(`${id}.lance`)));
  const deletions = deleted > 0 ? [delimitedField(3, numberField(4, deleted))] : [];
  return delimitedField(2, numberField(1, id), file, ...deletions, numberField(4, rows));
}

it.each(seeds(3))("a list of fragments that is read after another is what it is alone, seed %i", (seed) => {
  const [random, reader] = [seeded(seed), new FragmentReader()];
  let [listed, earlier] = [[], []];
  for (let round = 0; round < 100; round++) {
    listed = range(40).flatMap((id) => {
      if (!random.chance(round === 0 ? 1 : 0.08)) return listed.filter((one) => one.id === id);
      return random.chance(0.3) ? [] : { id, rows: 200 + random.below(2), deleted: random.below(3) * 90 };
    });
    const isDisordered = random.chance(0.1);
    const entries = isDisordered ? listed.toSpliced(5 + random.below(10), 0, listed[random.below(5)]) : listed;
    const bytes = Buffer.concat([numberField(3, round), ...entries.map(encoded), numberField(9, random.below(2))]);
    const places = { field: 2, starts: [], ends: [] };
    expect(new Message(bytes, 0, bytes.length, places).fields).toEqual([3, 9]);

    const list = reader.read(bytes, places);
    const fragments = new Message(bytes).messages(2).map(readFragment);
    expect(list).toEqual({ fragments, liveRows: liveRowsIn(fragments), opaque: isDisordered });
    if (isDisordered) continue;
    const lacking = (a, b) => a.filter((one) => !b.some((other) => JSON.stringify(one) === JSON.stringify(other)));
    expect(unsharedFragments(earlier, list.fragments)).toEqual([
      lacking(earlier, fragments),
      lacking(fragments, earlier),
    ]);
    earlier = list.fragments;
  }
});

it.each(seeds(3))("few runs of checksums find the rows of the members that are left, seed %i", async (seed) => {
  const [random, runs] = [seeded(seed), new ChecksumRuns()];
  let members = [];
  for (let round = 0; round < 150; round++) {
    const added = range(1 + random.below(round === 0 ? 50 : 3)).map(() => {
      const rows = range(20).flatMap((offset) =>
        random.chance(0.8) ? [[offset, 2 ** 32 - 1 - random.below(300)]] : [],
      );
      return { physicalRows: 20, rows };
    });
    await runs.add(added, 20 * added.length, async (note) => {
      for (const member of added) for (const [offset, checksum] of member.rows) note(member, offset, checksum);
    });
    const share = round % 50 === 49 ? 0.8 : 0.01;
    const removed = members.filter(() => random.chance(share));
    runs.remove(removed);
    members = [...members.filter((member) => !removed.includes(member)), ...added];

    const wanted = new Set(range(3).map(() => 2 ** 32 - 1 - random.below(300)));
    const found = runs.find(wanted);
    expect([...found.keys()].every((member) => members.includes(member))).toBe(true);
    expect(members.map((member) => (found.get(member) ?? []).sort((a, b) => a - b))).toEqual(
      members.map(({ rows }) => rows.flatMap(([offset, checksum]) => (wanted.has(checksum) ? offset : []))),
    );
    expect(runs.runs.length).toBeLessThan(8);
  }
});

it("a process that knows a table's keys reads only the fragments that a version touches, and the newest ones' keys", async () => {
  const { add, upsert, open } = await newTable(docs([0, 1]));
  for (const at of range(24, 1)) await add(docs([2 * at, 2 * at + 1]));
  const table = await open();
  const { cursor } = await feedOf(table, { start: "after:v1" });
  await upsert(docs([20], "b"));
  const [direct, asked] = ["direct", "read"].map((name) => vi.spyOn(VersionReader.prototype, name));
  const { changes } = await feedOf(table, { cursor });
  const fragments = direct.mock.calls.flatMap(([parts]) => parts.map(({ fragment }) => fragment.id));
  expect([brief(changes), fragments.sort(), asked.mock.calls.length]).toEqual([["update 20"], [10, 24, 25], 0]);
  vi.restoreAllMocks();
});
