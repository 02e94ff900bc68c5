/** One type's rows at any commit, all in the same columns, whatever identities that commit has for them. */
import { mapBatches } from "../../../feed/changes/merge.js";
import { compareRows, composeChanges, netChange } from "../../../feed/changes/net.js";
import { item } from "../../../feed/item.js";
import { generationOf } from "../../../feed/lineage/merge-base.js";
import { memo } from "../../../feed/memo.js";
import type { Batches, Change, Row } from "../../../feed/source.js";
import { graphType, type GraphType, type StoredType } from "../schema/catalog.js";
import { type Identities, identitiesOf } from "../schema/identities.js";
import { readChange } from "../store/change-segments.js";
import { emptyPin, type GraphCommit, type GraphPin } from "../store/commit-log.js";
import type { GraphStore } from "../store/graph-store.js";
import type { ChangeRef } from "../store/records.js";
import { afterFields, beforeFields } from "../store/segment-columns.js";
import { pathBudget } from "../store/state-path.js";

/** A commit's pin, with a type that has the reader's properties under that commit's key and columns. */
export interface View extends GraphPin {
  /** The type as the commit has it. Undefined where it has none. */
  readonly own?: GraphType;
  /** The commit's id for each of the reader's properties. One that it lacks is null, whatever old segments store. */
  readonly ids: readonly (string | undefined)[];
}

interface Step {
  readonly change: ChangeRef;
  readonly view: View;
}

const pinsByKey = memo(({ pins }: GraphCommit) => new Map(pins.map((pin) => [pin.type.key, pin])));

export class TypeReader {
  readonly type: GraphType;
  private readonly nothing: View;

  private readonly translated = memo((stored: StoredType): Pick<View, "type" | "ids"> => {
    const { shape } = this;
    const ids = this.identities.idsIn(stored, this.properties);
    if (stored.key === shape.key && sameIds(ids, shape.propertyIds)) return { type: this.type, ids };
    const propertyIds = ids.map((id, index) => id ?? `absent${index}`);
    return { type: graphType({ ...shape, key: stored.key, propertyIds }), ids };
  });

  /** `properties` are the identities of the shape's properties. */
  constructor(
    readonly store: GraphStore,
    private readonly identities: Identities,
    private readonly shape: StoredType,
    private readonly properties: readonly string[] = identitiesOf(shape).slice(1),
  ) {
    this.type = graphType(shape);
    this.nothing = { ...emptyPin(this.type), ids: properties.map(() => undefined) };
  }

  at(commit: GraphCommit | undefined): View {
    const stored = commit && this.identities.typeIn(commit.catalog.stored, this.shape.key);
    const pin = stored && pinsByKey(commit).get(stored.key);
    return stored && pin ? { ...pin, ...this.translated(stored), own: pin.type } : this.nothing;
  }

  /** The ids must be sorted. */
  async lookup(view: GraphPin, ids: readonly string[]): Promise<(Row | undefined)[]> {
    const rows: (Row | undefined)[] = [];
    for await (const pairs of (await this.store.state(view)).join([ids.map((id) => ({ id }))], "rows"))
      for (const [, row] of pairs) rows.push(row);
    return rows;
  }

  async changes(from: View, to: View, floor = ""): Promise<Batches<Change>> {
    const { store } = this;
    const path = from.rows === 0 || to.rows === 0 ? undefined : await this.path(from, to);
    if (path === undefined)
      return compareRows((await store.state(from)).rows(floor), (await store.state(to)).rows(floor));

    const read = ({ change, view: { type } }: Step): Promise<Batches<Change>> =>
      readChange(store, type, change, floor, afterFields(type), beforeFields(type));
    const streams: Batches<Change>[] = [];
    for (const step of path.up)
      streams.push(mapBatches(await read(step), ({ id, before, after }) => ({ id, before: after, after: before })));
    for (const step of path.down) streams.push(await read(step));
    const changes = streams.length === 1 ? item(streams, 0) : composeChanges(streams);
    // A step may have changed only properties that the reader lacks.
    const wider = [...path.up, ...path.down].some(({ view }) => !hasOnlyThese(view));
    return wider ? mapBatches(changes, ({ id, before, after }) => netChange(id, before, after)) : changes;
  }

  /**
   * The changes to undo, newest first, and then those to make. A state that mirrors another leads straight to it, which
   * keeps the path between twins short. Undefined when the path cannot be read, or comparing the states costs less.
   */
  private async path(from: View, to: View): Promise<{ up: Step[]; down: Step[] } | undefined> {
    const { commits, cleanups } = this.store;
    const commitOf = async (id: string | undefined): Promise<GraphCommit | undefined> =>
      id === undefined || id === "" ? undefined : commits.require(id);
    const age = (commit: GraphCommit | undefined): number => (commit === undefined ? -1 : generationOf(commit));
    const fits = pathBudget(from, to);
    const ends: [View, View] = [from, to];
    const steps: [Step[], Step[]] = [[], []];
    while (ends[0].state !== ends[1].state) {
      const makers = [await commitOf(ends[0].state), await commitOf(ends[1].state)] as const;
      const side = age(makers[0]) > age(makers[1]) ? 0 : 1;
      const [view, maker] = [ends[side], makers[side]];
      const made = maker?.record.changes.find(({ type }) => type === view.type.key);
      if (maker === undefined || made === undefined) {
        // A type's first state is empty, and no change made it.
        ends[side] = this.nothing;
        continue;
      }
      const mirrored = made.mirrors === true ? this.at(await commitOf(maker.mergedParent)) : undefined;
      if (mirrored?.own !== undefined && sameIds(mirrored.ids.map(Boolean), view.ids.map(Boolean))) {
        ends[side] = mirrored;
        continue;
      }
      ends[side] = this.at(await commitOf(maker.parent));
      // A drop takes values from rows that no change names.
      const drops = ends[side].ids.some((id, index) => id !== undefined && id !== view.ids[index]);
      if (drops || !fits(made.segment) || (await cleanups.isReclaimed(maker.record))) return undefined;
      steps[side].push({ change: made.segment, view });
    }
    return { up: steps[0], down: steps[1].reverse() };
  }
}

/** Whether the commit has no property that the reader lacks. */
export function hasOnlyThese({ own, ids }: View): boolean {
  return ids.filter(Boolean).length === own?.properties.length;
}

export function sameIds<T>(one: readonly T[], other: readonly T[]): boolean {
  return one.every((id, index) => id === other[index]);
}
