/**
 * What commits need of storage, as "items": an object's key, `data/<name>` for a dataset with its record, and
 * `payload/<id>` for the segments that ride in a commit's object.
 */
import { inParallel } from "../../../feed/in-parallel.js";
import { markKey } from "../store/branch-log.js";
import { segmentsOf } from "../store/change-segments.js";
import type { GraphCommit, GraphPin } from "../store/commit-log.js";
import { foldKey, type GraphStore } from "../store/graph-store.js";
import type { SegmentRef } from "../store/records.js";

export function itemOf(ref: SegmentRef): string {
  return "dataset" in ref ? `data/${ref.dataset}` : `payload/${ref.commit}`;
}

export class Needs {
  readonly items = new Set<string>();

  /** With `listedFolds`, a fold that is not among them counts as not made yet. */
  constructor(
    private readonly store: GraphStore,
    private readonly listedFolds?: ReadonlySet<string>,
  ) {}

  /** Each published or live one's own change, and the rows of each of its pins. */
  addAll(ids: Iterable<string>): Promise<void> {
    return inParallel(ids, async (id) => this.add(await this.store.commits.require(id)));
  }

  private async add(commit: GraphCommit): Promise<void> {
    const { items } = this;
    for (const { segment } of commit.record.changes) for (const ref of segmentsOf(segment)) items.add(itemOf(ref));
    for (const pin of commit.pins) await this.addPin(pin);
  }

  async addPin(pin: GraphPin): Promise<void> {
    if (this.items.has(foldKey(pin))) return;
    this.items.add(foldKey(pin));
    for (const ref of await this.store.layout(pin, this.listedFolds)) this.items.add(itemOf(ref));
  }
}

/** The objects that make it a commit at all. For one that is not published they are needed only while it is live. */
export function recordItems({ id, record }: GraphCommit): string[] {
  return [
    `commits/${id}`,
    `schemas/${record.schema}`,
    ...(record.kind === "published" ? [] : [markKey(record), `verdicts/${id}`]),
  ];
}
