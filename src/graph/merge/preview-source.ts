/** A graph as it would be after a merge, so that the feed can compare the target with a commit that does not exist. */
import { mapBatches } from "../../../feed/changes/merge.js";
import type { Batches, Change, Commit, Interval, Pin, Row } from "../../../feed/source.js";
import { GraphSource } from "../graph-source.js";
import { lastOfEachId } from "../store/change-segments.js";
import { type GraphCommit, type GraphPin, pinOf } from "../store/commit-log.js";
import type { GraphStore } from "../store/graph-store.js";
import { bothSides, isLeftAlone, type ThreeWay, verdictOn } from "./classify.js";
import type { Plan } from "./land.js";

/** It reads each type's changes from their start only, so it cannot serve pages. */
export class PreviewSource extends GraphSource {
  /** It has the id of the source branch's head. */
  readonly merged: Commit & Pick<GraphCommit, "catalog">;
  private readonly ways = new Map<Pin | undefined, ThreeWay>();

  constructor(
    store: GraphStore,
    private readonly plan: Plan,
  ) {
    super(store);
    const { source, target, types, upToDate, catalog } = plan;
    const pins = types.map((way) => {
      const { type } = way.reader;
      const pin = { type, state: isLeftAlone(way, "source") ? way.target.state : "merged" };
      this.ways.set(pin, way);
      return pin;
    });
    this.merged = {
      ...target,
      catalog,
      id: source.id,
      parent: target.id,
      depth: target.depth + 1,
      pins: upToDate ? target.pins : pins,
    };
  }

  /** A merged type has the target's rows, with what the merge takes laid over them. */
  override async *rows(pin: GraphPin, floor: string): Batches<Row> {
    const way = this.ways.get(pin);
    if (way === undefined) {
      yield* super.rows(pin, floor);
      return;
    }
    const kept = (await way.reader.store.state(way.target)).entries("");
    yield* mapBatches(lastOfEachId([kept, this.taken(way)]), ({ after }) => after);
  }

  override changes(_from: GraphCommit, _to: GraphCommit, { to }: Interval): Promise<Batches<Change> | undefined> {
    const way = this.ways.get(to);
    return Promise.resolve(way && this.taken(way));
  }

  /** A merge reads both images in the merged schema's columns, and the feed wants the earlier one in the target's. */
  private async *taken(way: ThreeWay): Batches<Change> {
    const own = pinOf(this.plan.target, way.reader.type);
    const takes = mapBatches(await bothSides(way), (sides) => (verdictOn(sides) === "take" ? sides.source : undefined));
    for await (const changes of takes) {
      const ids = changes.map(({ id }) => id);
      const before = own && (await way.reader.lookup(own, ids));
      yield changes.map(({ id, after }, at) => ({ id, before: before?.[at], after }));
    }
  }
}
