/** The same table and the same 100-row commits, in graphfeed and in each peer. */
import { deepStrictEqual } from "node:assert";
import { join } from "node:path";
import { fromDelta, fromJoin, fromPage, rowText, written } from "./answers.js";
import { Contender } from "./contender.js";
import { Timings } from "./measure.js";
import { emptyGraph, loadFile, peopleFile } from "./ours.js";
import { type Edit, editJsonl, type Person } from "./people.js";

/** Lance compacts and brings its index up to date after this many commits, which suits it best. */
const TIDY_EVERY = 40;

export class Contenders {
  readonly graph = Contender.graphfeed();
  readonly table = Contender.graphfeed();
  readonly delta = Contender.python();
  readonly lance = Contender.python();
  readonly lanceDelta = Contender.python();
  readonly owner = Contender.python();

  async close(): Promise<void> {
    const { graph, table, delta, lance, lanceDelta, owner } = this;
    await Promise.all([graph, table, delta, lance, lanceDelta, owner].map((contender) => contender.close()));
  }
}

export class Times {
  readonly make = { graph: new Timings(), delta: new Timings(), lance: new Timings() };
  readonly read = { graph: new Timings(), delta: new Timings(), duckdb: new Timings(), lance: new Timings() };
  readonly follow = { assumed: new Timings(), checked: new Timings() };
}

export class Field {
  /** Of the last commit. */
  last = { graph: "", delta: 0, table: 0 };
  private made = 0;

  private constructor(
    readonly folder: string,
    private readonly who: Contenders,
  ) {}

  static async of(folder: string, rows: number, who: Contenders): Promise<Field> {
    const field = new Field(folder, who);
    const data = await peopleFile(folder, rows);
    await loadFile(await emptyGraph(field.at("graph")), data);
    await who.owner.call("delta_lake.create", field.at("delta"), data);
    for (const name of ["in-place", "plain", "stable"])
      await who.owner.call("lance_table.create", field.at(`${name}.lance`), data, name === "stable");
    await who.owner.call("lance_table.index", field.at("in-place.lance"));
    return field;
  }

  at(name: string): string {
    return join(this.folder, name);
  }

  /** Each contender makes them all in its turn, and then reads them back. */
  async commit(edits: readonly Edit[], { make, read }: Times): Promise<void> {
    const { graph, delta, lance } = this.who;
    const [store, root] = [this.at("graph"), this.at("delta")];
    const ids = await graph.each<string>(
      make.graph,
      edits.map((edit) => ["edit", store, editJsonl(edit)]),
    );
    await lance.each(
      make.lance,
      edits.map((edit) => [
        "lance_table.edit_in_place",
        this.at("in-place.lance"),
        edit,
        ++this.made % TIDY_EVERY === 0,
      ]),
    );
    const versions = await delta.each<number>(
      make.delta,
      edits.map((edit) => ["delta_lake.edit", root, edit]),
    );

    const ours = await graph.each<string>(
      read.graph,
      ids.map((id) => ["read", store, id]),
    );
    const theirs = await delta.each<string>(
      read.delta,
      versions.map((version) => ["delta_lake.read", root, version]),
    );
    const expected = edits.map(written);
    deepStrictEqual(ours.map(fromPage), expected);
    deepStrictEqual(
      theirs.map((json) => fromDelta(JSON.parse(json) as unknown[])),
      expected,
    );
    this.last = { ...this.last, graph: ids.at(-1) ?? "", delta: versions.at(-1) ?? 0 };
  }

  /** It frees the disk, and makes earlier versions unreadable. */
  async vacuumDelta(): Promise<void> {
    await this.who.delta.call("delta_lake.vacuum", this.at("delta"));
  }

  /** The same as versions of Lance tables. DuckDB joins only the last `joins` of them. */
  async follow(edits: readonly Edit[], { read, follow }: Times, joins: number): Promise<void> {
    const { table, lanceDelta, owner } = this.who;
    const [plain, stable] = [this.at("plain.lance"), this.at("stable.lance")];
    const versions = await owner.each<number>(
      undefined,
      edits.map((edit) => ["lance_table.edit", plain, edit]),
    );
    await lanceDelta.each(
      undefined,
      edits.map((edit) => ["lance_table.edit", stable, edit]),
    );

    const expected = edits.map(written);
    for (const timings of [follow.assumed, follow.checked]) {
      const assumes = timings === follow.assumed;
      const pages = await table.each<string>(
        timings,
        versions.map((version) => ["readTable", this.folder, "plain", assumes, version]),
      );
      deepStrictEqual(pages.map(fromPage), expected);
    }
    const deltas = await lanceDelta.each<string>(
      read.lance,
      versions.map((version) => ["lance_table.delta", stable, version]),
    );
    deepStrictEqual(
      deltas.map((json) => (JSON.parse(json) as Person[]).map(rowText).sort()),
      edits.map(({ puts }) => puts.map(rowText).sort()),
    );
    for (let index = edits.length - joins; index < edits.length; index++) {
      await owner.call("snapshot_join.open_versions", plain, versions[index]);
      deepStrictEqual(fromJoin(await owner.timed(read.duckdb, ["snapshot_join.join"])), expected[index]);
    }
    this.last = { ...this.last, table: versions.at(-1) ?? 0 };
  }
}
