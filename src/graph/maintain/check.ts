/** Reads everything that a graph still needs, and names each file that is missing or damaged. It writes nothing. */
import { LanceFailure } from "../../../connectors/lance/lance-failure.js";
import { isTransient } from "../../../connectors/objects/transient.js";
import { compareIds } from "../../../feed/changes/order.js";
import { GraphfeedError, messageOf } from "../../../feed/errors.js";
import { inParallel } from "../../../feed/in-parallel.js";
import type { GraphType } from "../schema/catalog.js";
import { slotKey, slotNumber } from "../store/branch-log.js";
import { segmentsOf } from "../store/change-segments.js";
import type { GraphCommit } from "../store/commit-log.js";
import { Damaged, Frames, MARKER } from "../store/frame.js";
import { foldKey, type GraphStore } from "../store/graph-store.js";
import { PACKS } from "../store/pack-format.js";
import { endOf } from "../store/packs.js";
import type { SegmentRef } from "../store/records.js";
import { afterFields, beforeFields } from "../store/segment-columns.js";
import { itemOf } from "./needs.js";
import { commitIdsIn, foldKeysIn, listObjects, requireSlotBefore } from "./survey.js";

export interface Checked {
  readonly ok: boolean;
  readonly commits: number;
  readonly segments: number;
  readonly problems: readonly { readonly file: string; readonly problem: string }[];
}

export function check(store: GraphStore): Promise<Checked> {
  return new Check(store).run();
}

class Check {
  private readonly problems = new Map<string, string>();
  private readonly segments = new Map<string, { ref: SegmentRef; type: GraphType }>();
  private readonly states = new Set<string>();
  private folds = new Set<string>();

  constructor(private readonly store: GraphStore) {}

  async run(): Promise<Checked> {
    const { store } = this;
    await this.trying(MARKER, () => this.marker());
    await this.trying("cleanups", () => store.cleanups.newest());
    const slotKeys = await this.slotKeys();
    const objects = await listObjects(store);
    this.folds = foldKeysIn(objects);
    const packed = await this.packs();
    const loose = await this.looseSlots(slotKeys);
    await inParallel(loose, (id) => this.published(id));
    const published = new Set([...packed, ...loose]);
    await inParallel(
      commitIdsIn(objects).filter((id) => !published.has(id)),
      (id) =>
        this.trying(`commits/${id}`, async () => {
          const { record } = (await store.commits.usable(id)) ?? {};
          if (record === undefined) return;
          const draft = await store.drafts.live(id);
          if (draft !== undefined) await this.commit(draft);
          await requireSlotBefore(store, record);
        }),
    );
    const frames = new Frames(store.objects, "it");
    await inParallel(
      objects.filter(({ key }) => /^((condemned|promotions\/[^/]+\/[^/]+)\/\d+|notices\/\w+)$/.test(key)),
      ({ key }) => this.trying(key, () => frames.read(key)),
    );
    for (const { ref, type } of this.segments.values()) await this.segment(ref, type);
    const problems = [...this.problems].sort().map(([file, problem]) => ({ file, problem }));
    return { ok: problems.length === 0, commits: published.size, segments: this.segments.size, problems };
  }

  /** It has no checksum, and opening a graph reads only its format. */
  private async marker(): Promise<void> {
    const text = (await this.store.objects.read(MARKER))?.toString();
    if (text === undefined) throw new Error("it is missing");
    if (!/^\{"graphfeed":"graph","format":\d+\}\r?\n?$/.test(text)) throw new Error("it is not as it was written");
  }

  private async slotKeys(): Promise<Set<string>> {
    const { objects } = this.store;
    const keys = new Set<string>();
    for (const folder of await objects.list("branches"))
      for (const name of await objects.list(`branches/${folder}`))
        if (/^\d+$/.test(name)) keys.add(`branches/${folder}/${name}`);
    return keys;
  }

  /** Reads every pack whole. Returns the commits that their slots name. */
  private async packs(): Promise<Set<string>> {
    const { packs } = this.store;
    const commits = new Set<string>();
    for (const [folder, ofBranch] of (await packs.wholeListing()).current) {
      await this.trying(PACKS, () => packs.blocksUpTo(folder, endOf(ofBranch)));
      for (const { key, first, last } of ofBranch)
        await this.trying(key, async () => {
          for await (const entries of packs.between(folder, first, last))
            for (const { slot } of entries) {
              commits.add(slot.commit);
              await this.published(slot.commit);
            }
        });
    }
    return commits;
  }

  /** Returns the commits that they name. A branch's first slot is read from its file even if a pack has it too. */
  private async looseSlots(keys: ReadonlySet<string>): Promise<Set<string>> {
    const { packs, branches } = this.store;
    const commits = new Set<string>();
    const folderOf = (key: string): string => key.split("/")[1] ?? "";
    const loose = [...keys].filter((key) => slotNumber(key) === 0 || slotNumber(key) >= packs.end(folderOf(key)));
    await inParallel(loose, (key) =>
      this.trying(key, async () => {
        const [folder, own] = [folderOf(key), slotNumber(key)];
        const slot = await branches.slotFromFile(folder, own);
        if (slot === undefined) throw new Error("an entry of a branch's history is missing");
        const { branch, commit } = slot;
        commits.add(commit);
        for (let number = own - 1; number >= packs.end(folder) && !keys.has(slotKey(branch, number)); number--)
          await this.trying(slotKey(branch, number), async () =>
            commits.add((await branches.requireSlot(branch, number)).commit),
          );
      }),
    );
    return commits;
  }

  private published(id: string): Promise<void> {
    return this.trying(`commits/${id}`, async () => this.commit(await this.store.commits.require(id)));
  }

  private async commit({ record, catalog, pins }: GraphCommit): Promise<void> {
    const { store, segments, states } = this;
    if (record.kind !== "unattached" && (await store.cleanups.isReclaimed(record))) return;
    const want = (ref: SegmentRef, type: GraphType): void =>
      void segments.set(`${itemOf(ref)} ${type.key}`, { ref, type });
    for (const { type, segment } of record.changes)
      for (const ref of segmentsOf(segment)) want(ref, catalog.type(type));
    for (const pin of pins.filter((one) => !states.has(foldKey(one)))) {
      states.add(foldKey(pin));
      await this.trying(foldKey(pin), async () => {
        for (const ref of await store.layout(pin, this.folds)) want(ref, pin.type);
      });
    }
  }

  private async segment(ref: SegmentRef, type: GraphType): Promise<void> {
    const { segments } = this.store;
    const file = "dataset" in ref ? `data/${ref.dataset}.lance` : `commits/${ref.commit}`;
    await this.trying(file, async () => {
      // Reading the rows would stop at the first damaged file, and would not look at the indexes.
      const faults = "dataset" in ref ? await segments.faultsOf(ref.dataset) : [];
      for (const [key, problem] of faults) this.problems.set(key, problem);
      if (faults.length > 0) return;
      let [rows, last]: [number, string | undefined] = [0, undefined];
      for await (const changes of (await segments.open(type, ref)).changes("", afterFields(type), beforeFields(type))) {
        for (const { id } of changes) {
          if (last !== undefined && compareIds(last, id) >= 0) throw new Error("its ids are out of order");
          last = id;
        }
        rows += changes.length;
      }
      if ("dataset" in ref && rows !== ref.rows) throw new Error(`it has ${rows} rows, not ${ref.rows}`);
    });
  }

  /** A failure with another known cause is no damage: storage that cannot be reached, or a newer release's format. */
  private async trying(file: string, read: () => Promise<unknown>): Promise<void> {
    try {
      await read();
    } catch (error) {
      if (error instanceof Damaged) this.problems.set(error.file, error.problem);
      else if (error instanceof LanceFailure && error.kind === "unknown")
        this.problems.set(file, "Lance cannot read it");
      else if (error instanceof GraphfeedError || isTransient(error)) throw error;
      else this.problems.set(file, messageOf(error));
    }
  }
}
