/** A graph as diffs and reviews read it. Their older end may be a virtual base, or have twins of the newer end's types. */
import { sameIn } from "../../../feed/changes/net.js";
import { item } from "../../../feed/item.js";
import type { Batches, Change, Interval, Pin, Row } from "../../../feed/source.js";
import { refuseReclaimed } from "../branches.js";
import { GraphSource, type OlderEnd } from "../graph-source.js";
import type { GraphType } from "../schema/catalog.js";
import { Identities } from "../schema/identities.js";
import type { GraphCommit, GraphPin } from "../store/commit-log.js";
import type { GraphStore } from "../store/graph-store.js";
import { BaseRows } from "./base-rows.js";
import { baseTypes } from "./base-types.js";
import { TypeReader } from "./type-reader.js";
import { DISPUTED, VirtualBase } from "./virtual-base.js";

export class ComparingSource extends GraphSource {
  constructor(private readonly graph: GraphStore) {
    super(graph);
  }

  async olderEnd(bases: readonly GraphCommit[], to: GraphCommit, target: GraphCommit): Promise<OlderEnd> {
    const { graph } = this;
    const named = item(bases, 0);
    const identities = new Identities([to, target, ...bases].map(({ catalog }) => catalog.stored));
    if (bases.length === 1 && !identities.differ(named.catalog.stored, to.catalog.stored)) return named;

    for (const commit of bases) await refuseReclaimed(graph, commit);
    const base = new VirtualBase(graph, bases);
    const pins = (await baseTypes(identities, base, to, target)).map(({ shape, properties }) => {
      const older = new TypeReader(graph, identities, shape, properties);
      const newer = identities.typeIn(to.catalog.stored, shape.key);
      return new BasePin(base, older, newer ? new TypeReader(graph, identities, newer) : older, to, target);
    });
    return { ...named, pins, catalogs: bases.map(({ catalog }) => catalog) };
  }

  override rows(pin: GraphPin | BasePin, floor: string, hidden?: unknown, ids?: readonly string[]): Batches<Row> {
    return pin instanceof BasePin ? pin.allRows(floor) : super.rows(pin, floor, hidden, ids);
  }

  override changes(
    from: GraphCommit,
    to: GraphCommit,
    interval: Interval,
    floor: string,
  ): Promise<Batches<Change> | undefined> {
    const pin = interval.from;
    return pin instanceof BasePin ? Promise.resolve(pin.changes(floor)) : super.changes(from, to, interval, floor);
  }
}

/** A type at a virtual base. A row that the bases disagree about is as the target has it. */
class BasePin implements Pin {
  readonly type: GraphType;
  readonly state: string;
  private readonly stored: BaseRows;

  /** `older` reads rows in the base's properties, and `newer` in those that `to` has. */
  constructor(
    private readonly base: VirtualBase,
    private readonly older: TypeReader,
    private readonly newer: TypeReader,
    private readonly to: GraphCommit,
    private readonly target: GraphCommit,
  ) {
    this.type = older.type;
    this.stored = new BaseRows(older, base);
    this.state = this.stored.states.map(({ state }) => state).join();
  }

  async *allRows(floor: string): Batches<Row> {
    for await (const batch of await this.stored.candidates(this.older.at(undefined), floor))
      yield (await this.rowsOf(batch)).filter((row) => row !== undefined);
  }

  /** Some have two equal images, which the feed leaves out. */
  async *changes(floor: string): Batches<Change> {
    const { base, newer, to } = this;
    for await (const batch of await new BaseRows(newer, base).candidates(newer.at(to), floor)) {
      const before = await this.rowsOf(batch);
      yield batch.map(({ id, row }, at) => ({ id, before: before[at], after: row }));
    }
  }

  private async rowsOf(entities: readonly { readonly id: string }[]): Promise<(Row | undefined)[]> {
    const { older, newer } = this;
    const ids = entities.map(({ id }) => id);
    // As in a merge, the bases do not disagree over a property that has been dropped since.
    const kept = new Set(newer.type.fields.map(({ column }) => column));
    const pairs = older.type.fields.flatMap(({ column, index }) =>
      kept.has(column) ? { from: index, to: index } : [],
    );
    const rows = await this.stored.rows(ids, sameIn(pairs));
    const disputed = ids.filter((_, at) => rows[at] === DISPUTED);
    const settled = disputed.length === 0 ? [] : await older.lookup(older.at(this.target), disputed);
    let next = 0;
    return rows.map((row) => (row === DISPUTED ? settled[next++] : row));
  }
}
