/**
 * Moves a staged write onto the head that won a race, at a cost that follows what the winners changed. The result is
 * what staging the write on that head would give. Whenever that is in doubt, as when a constraint may be broken, it
 * gives up, and staging again decides and words the refusal.
 */
import type { StoredField } from "../../../connectors/lance/datasets.js";
import { TempSpill } from "../../../connectors/objects/temp-spill.js";
import { mapBatches, mergeSorted } from "../../../feed/changes/merge.js";
import { netChange } from "../../../feed/changes/net.js";
import { compareIds } from "../../../feed/changes/order.js";
import { SortSpace } from "../../../feed/changes/sorter.js";
import { item } from "../../../feed/item.js";
import type { Batches, Change, Row } from "../../../feed/source.js";
import { Pace } from "../pace.js";
import type { GraphType } from "../schema/catalog.js";
import { lastOfEachId } from "../store/change-segments.js";
import type { GraphCommit, GraphPin } from "../store/commit-log.js";
import type { GraphStore } from "../store/graph-store.js";
import { afterFields } from "../store/segment-columns.js";
import type { Segment } from "../store/segment.js";
import { changesBetween } from "../store/state-path.js";
import { endpointOf } from "./endpoint-checks.js";
import { KeySet } from "./key-set.js";
import { Rechecks } from "./rechecks.js";
import type { Redo } from "./redo.js";
import type { Amendment, Staging } from "./staging.js";

/** Each id that is looked up may keep a block of rows alive. */
const IDS_AT_ONCE = 256;

/** Ends a catch-up from inside a stream. */
class MustRestage extends Error {}

export class CatchUp {
  /** Staging a write of fewer rows again costs no more than catching up. */
  static readonly leastWork: number = 32;
  /** By node type name: the nodes that the write now removes and did not before, or the other way round. */
  private readonly turned = new Map<string, KeySet>();
  private readonly rechecks: Rechecks;
  private readonly pace = new Pace();

  /** A schema change has no `redo`, since its checks are its own. A write that only stores rows anew needs none. */
  static suits({ redo, rewritten, schema, work }: Staging): boolean {
    return (redo !== undefined || (rewritten.size > 0 && schema === undefined)) && work >= CatchUp.leastWork;
  }

  /** After false, what is staged is of no use. */
  static async onto(store: GraphStore, staging: Staging, head: GraphCommit): Promise<boolean> {
    const { redo, base } = staging;
    if (!CatchUp.suits(staging) || head.catalog.id !== base.catalog.id) return false;
    if (redo === undefined) return staging.extendRewrites(head);
    const spill = new TempSpill();
    try {
      staging.moveTo(head);
      await new CatchUp(store, staging, redo, new SortSpace(spill)).run(base);
      return redo.commits?.() ?? true;
    } catch (error) {
      if (error instanceof MustRestage) return false;
      throw error;
    } finally {
      await spill.close();
    }
  }

  private constructor(
    private readonly store: GraphStore,
    private readonly staging: Staging,
    private readonly redo: Redo,
    private readonly space: SortSpace,
  ) {
    this.rechecks = new Rechecks(staging, space);
  }

  private async run(earlier: GraphCommit): Promise<void> {
    const { staging } = this;
    for (const kind of ["node", "edge"]) {
      for (const [index, now] of staging.base.pins.entries()) {
        const { type } = now;
        if (type.kind !== kind) continue;
        const was = item(earlier.pins, index);
        if (type.endpoints.some(({ nodeType }) => this.turned.has(nodeType))) staging.rely(type);
        if (!staging.hasRead(type)) continue;
        const amendments = await unlessEmpty(this.amendments(type, await this.touched(was, now)));
        if (amendments !== undefined) await staging.amend(type, amendments);
        if (!(await this.rechecks.pass(type))) throw new MustRestage();
      }
    }
  }

  /** What the winners changed, and the edges whose fate follows a node's, as changes that change nothing. */
  private async touched(was: GraphPin, now: GraphPin): Promise<Batches<Change>> {
    const { type } = now;
    const changed = was.state === now.state ? mergeSorted<Change>([]) : await changesBetween(this.store, was, now);
    if (!type.endpoints.some(({ nodeType }) => this.turned.has(nodeType))) return changed;
    const [stored, edges] = [await this.staging.before(type), new KeySet(this.space)];
    for (const { nodeType, field } of type.endpoints) {
      for await (const nodes of this.turned.get(nodeType)?.batches() ?? []) {
        for await (const matches of stored.find(field.column, nodes)) {
          for (const { id } of matches) edges.add(id);
          await this.space.relieve();
        }
      }
    }
    const ids = mapBatches(edges.batches(), (id) => ({ id }));
    const attached = mapBatches(stored.join(ids, "rows"), ([{ id }, row]) => ({ id, before: row, after: row }));
    return lastOfEachId([attached, changed]);
  }

  private async *amendments(type: GraphType, touched: Batches<Change>): AsyncGenerator<Amendment[]> {
    for await (const batch of touched) {
      for (let start = 0; start < batch.length; start += IDS_AT_ONCE) {
        yield await this.decide(type, batch.slice(start, start + IDS_AT_ONCE));
        await this.space.relieve();
        if (this.pace.due) await this.pace.rest();
      }
    }
  }

  private async decide(type: GraphType, touched: readonly Change[]): Promise<Amendment[]> {
    const { staging } = this;
    const asked = await this.redo.rows(type, touched);
    if (asked === undefined) throw new MustRestage();
    const kept = touched.flatMap(({ id, after }) => (asked.has(id) ? [] : (after ?? [])));
    const orphans = await this.orphansAmong(type, kept);
    const ids = touched.map(({ id }) => id);
    const staged = await stagedRows(await staging.segmentsOf(type), ids, afterFields(type));

    const amendments: Amendment[] = [];
    for (const { id, before: was, after: now } of touched) {
      const planned = staged.has(id) ? staged.get(id) : was;
      const wanted = asked.has(id) || orphans.has(id) ? asked.get(id) : now;
      this.rechecks.note(type, id, { was, now, planned, wanted });
      if (type.kind === "node" && Boolean(was && !planned) !== Boolean(now && !wanted)) this.turn(type, id);
      if (!staged.has(id) && (wanted === now || netChange(id, now, wanted) === undefined)) continue;
      const added = rowCount(wanted) - rowCount(now) - (rowCount(planned) - rowCount(was));
      amendments.push({ id, before: now, after: wanted, added });
    }
    return amendments;
  }

  /** The ids of those stored edges that lose a node to the write. */
  private async orphansAmong(type: GraphType, edges: readonly Row[]): Promise<Set<string>> {
    const orphans = new Set<string>();
    for (const endpoint of type.endpoints) {
      const nodeType = this.staging.base.catalog.nodeAt(endpoint);
      const nodes = [...new Set(edges.map((edge) => endpointOf(edge, endpoint)))].sort(compareIds);
      const staged = await stagedRows(await this.staging.segmentsOf(nodeType), nodes, []);
      const removed = new Set(nodes.filter((id) => staged.has(id) && staged.get(id) === undefined));
      if (removed.size > 0 && !(await this.redo.cascades(nodeType, [...removed]))) throw new MustRestage();
      for (const edge of edges) if (removed.has(endpointOf(edge, endpoint))) orphans.add(edge.id);
    }
    return orphans;
  }

  private turn({ name }: GraphType, id: string): void {
    const nodes = this.turned.get(name) ?? new KeySet(this.space);
    this.turned.set(name, nodes);
    nodes.add(id);
  }
}

function rowCount(row: Row | undefined): number {
  return row === undefined ? 0 : 1;
}

/** The after images of those ids that the segments have. */
async function stagedRows(
  segments: readonly Segment[],
  ids: readonly string[],
  fields: readonly StoredField[],
): Promise<Map<string, Row | undefined>> {
  const rows = new Map<string, Row | undefined>();
  for (const segment of segments.toReversed()) {
    const rest = ids.filter((id) => !rows.has(id));
    if (rest.length === 0) break;
    for (const [at, row] of (await segment.lookup(rest, fields)).entries())
      if (row !== undefined) rows.set(item(rest, at), row ?? undefined);
  }
  return rows;
}

/** Reads as far as the first entry. */
async function unlessEmpty<T>(stream: AsyncGenerator<T[]>): Promise<Batches<T> | undefined> {
  async function* from(first: T[]): Batches<T> {
    yield first;
    yield* stream;
  }
  for (let next = await stream.next(); next.done !== true; next = await stream.next())
    if (next.value.length > 0) return from(next.value);
  return undefined;
}
