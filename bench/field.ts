/** The same table and the same 100-row commits, in graphfeed and in each peer. */
import { deepStrictEqual } from "node:assert";
import { join } from "node:path";
import { fromArrow, fromDelta, fromJoin, rowText, written } from "./answers.js";
import { Contender } from "./contender.js";
import { Timings } from "./measure.js";
import { emptyGraph, loadFile, peopleFile } from "./ours.js";
import { type Edit, editJsonl, type Person } from "./people.js";

/** Lance compacts and brings its index up to date after this many commits, which suits it best. */
const TIDY_EVERY = 40;

/** Readers have processes of their own, so that their memory and their caches are theirs alone. */
export class Contenders {
  readonly make = { graph: Contender.graphfeed(), delta: Contender.python(), lance: Contender.python() };
  readonly read = { graph: Contender.graphfeed(), delta: Contender.python(), lance: Contender.python() };
  readonly follow = { assumed: Contender.graphfeed(), checked: Contender.graphfeed() };
  readonly owner = Contender.python();

  async close(): Promise<void> {
    const all = [this.make, this.read, this.follow].flatMap((group) => Object.values<Contender>(group));
    await Promise.all([...all, this.owner].map((contender) => contender.close()));
  }
}

export class Times {
  readonly make = { graph: new Timings(), delta: new Timings(), lance: new Timings() };
  readonly read = { graph: new Timings(), delta: new Timings(), duckdb: new Timings(), lance: new Timings() };
  readonly follow = { assumed: new Timings(), checked: new Timings() };
}

export class Field {
  /** Of the last commit. */
  last = { graphParent: "", delta: 0, table: 0 };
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

  /** Each contender makes them all in its turn, and reads them back while its files are still in memory. */
  async commit(edits: readonly Edit[], { make, read }: Times): Promise<void> {
    const { who } = this;
    const [store, root, table] = [this.at("graph"), this.at("delta"), this.at("in-place.lance")];
    const ids = await who.make.graph.each<string>(
      make.graph,
      edits.map((edit) => ["edit", store, editJsonl(edit)]),
    );
    const ours = await who.read.graph.each<string>(
      read.graph,
      ids.map((id) => ["read", store, id]),
    );
    await who.make.lance.each(
      make.lance,
      edits.map((edit) => ["lance_table.edit_in_place", table, edit, ++this.made % TIDY_EVERY === 0]),
    );
    const versions = await who.make.delta.each<number>(
      make.delta,
      edits.map((edit) => ["delta_lake.edit", root, edit]),
    );
    await who.read.delta.call("delta_lake.refresh", root);
    const theirs = await who.read.delta.each<unknown[]>(
      read.delta,
      versions.map((version) => ["delta_lake.read", root, version]),
    );

    const expected = edits.map(written);
    deepStrictEqual(ours.map(fromArrow), expected);
    deepStrictEqual(theirs.map(fromDelta), expected);
    this.last = { ...this.last, graphParent: ids.at(-2) ?? "", delta: versions.at(-1) ?? 0 };
  }

  /** It frees the disk, and makes earlier versions unreadable. */
  async vacuumDelta(): Promise<void> {
    await this.who.make.delta.call("delta_lake.vacuum", this.at("delta"));
  }

  /** The same as versions of Lance tables. DuckDB joins only the last `joins` of them. */
  async follow(edits: readonly Edit[], { read, follow }: Times, joins: number): Promise<void> {
    const { owner } = this.who;
    const [plain, stable] = [this.at("plain.lance"), this.at("stable.lance")];
    const versions = await owner.each<number>(
      undefined,
      edits.map((edit) => ["lance_table.edit", plain, edit]),
    );
    const expected = edits.map(written);
    for (const keys of ["assumed", "checked"] as const) {
      const pages = await this.who.follow[keys].each<string>(
        follow[keys],
        versions.map((version) => ["readTable", this.folder, "plain", keys === "assumed", version]),
      );
      deepStrictEqual(pages.map(fromArrow), expected);
    }
    await owner.each(
      undefined,
      edits.map((edit) => ["lance_table.edit", stable, edit]),
    );
    await this.who.read.lance.call("lance_table.refresh", stable);
    const deltas = await this.who.read.lance.each<Person[]>(
      read.lance,
      versions.map((version) => ["lance_table.delta", stable, version]),
    );
    deepStrictEqual(
      deltas.map((rows) => rows.map(rowText).sort()),
      edits.map(({ puts }) => puts.map(rowText).sort()),
    );
    for (let index = edits.length - joins; index < edits.length; index++) {
      await owner.call("snapshot_join.open_versions", plain, versions[index]);
      deepStrictEqual(fromJoin(await owner.timed(read.duckdb, ["snapshot_join.join"])), expected[index]);
    }
    this.last = { ...this.last, table: versions.at(-1) ?? 0 };
  }
}
