import type { ObjectStore } from "../../../connectors/objects/object-store.js";
import type { GraphType } from "../schema/catalog.js";
import { BranchLog } from "./branch-log.js";
import { CleanupLog, Outlived } from "./cleanup-log.js";
import { CommitLog, type GraphPin } from "./commit-log.js";
import { Drafts } from "./drafts.js";
import { Frames } from "./frame.js";
import { Notices } from "./notices.js";
import { completesPack, Packer } from "./packer.js";
import { Packs } from "./packs.js";
import { Precedence } from "./precedence.js";
import type { FoldRecord, Layout, Slot } from "./records.js";
import { type Seam, seams } from "./seams.js";
import { Segments } from "./segments.js";
import { TypeState } from "./type-state.js";
import { Upkeep } from "./upkeep.js";

/** The parts of one graph's storage, and the way from a pin to its rows. */
export class GraphStore {
  readonly branches: BranchLog;
  readonly cleanups: CleanupLog;
  readonly commits: CommitLog;
  readonly drafts: Drafts;
  readonly notices: Notices;
  readonly packer: Packer;
  readonly packs: Packs;
  readonly precedence: Precedence;
  readonly segments: Segments;
  readonly upkeep = new Upkeep();
  private readonly folds: Frames<FoldRecord>;
  private readonly turns = new Map<string, Promise<unknown>>();

  constructor(readonly objects: ObjectStore) {
    this.packs = new Packs(objects);
    this.branches = new BranchLog(objects, this.packs, (slot) => this.packAfter(slot));
    this.commits = new CommitLog(objects, this.branches, this.packs);
    this.cleanups = new CleanupLog(objects, () => this.commits.forget());
    this.drafts = new Drafts(objects, this.branches, this.commits);
    this.notices = new Notices(objects);
    this.packer = new Packer(objects, this.packs, this.branches, this.commits, this.cleanups);
    this.precedence = new Precedence(objects);
    this.segments = new Segments(objects, this.commits);
    this.folds = new Frames(objects, "a fold's record");
  }

  async seam(name: Seam): Promise<void> {
    await seams.hook?.(name, this.objects);
  }

  /** The layout of a pin's fold if it has one, and otherwise the layout that its commit wrote. A listing spares a request for each pin. */
  async layout(pin: GraphPin, listedFolds?: ReadonlySet<string>): Promise<Layout> {
    if (pin.rows === 0) return [];
    const fold = listedFolds?.has(foldKey(pin)) === false ? undefined : await this.folds.read(foldKey(pin));
    if (fold !== undefined) return fold.header.layout;
    const { record } = await this.commits.require(pin.state);
    const change = record.changes.find(({ type }) => type === pin.type.key);
    if (change === undefined) throw new RangeError(`commit ${pin.state} did not make a state of ${pin.type.name}`);
    return change.layout;
  }

  async state(pin: GraphPin): Promise<TypeState> {
    return this.open(pin.type, await this.layout(pin));
  }

  async open(type: GraphType, layout: Layout): Promise<TypeState> {
    return new TypeState(type, layout, await Promise.all(layout.map((ref) => this.segments.open(type, ref))));
  }

  /** Runs this process's writes to a branch one after another. They would be safe in a race, but waste their work. */
  inTurn<T>(branch: string, write: () => Promise<T>): Promise<T> {
    const turn = (this.turns.get(branch) ?? Promise.resolve()).then(write, write).finally(() => {
      if (this.turns.get(branch) === turn) this.turns.delete(branch);
    });
    this.turns.set(branch, turn);
    return turn;
  }

  /** Starts a branch at a commit, unless `lastCheck` throws. Undefined when the name is taken. */
  async fork(graph: string, name: string, commit: string, lastCheck: () => Promise<void>): Promise<Slot | undefined> {
    const slot = await this.branches.firstSlot(graph, name, commit);
    if (slot === undefined) return undefined;
    const withdraw = await this.notices.post(slot, lastCheck);
    const won = await this.branches.claim(slot);
    await withdraw();
    if (won) return slot;
    // Only cleanup deletes a branch that does not exist, to make sure that an old notice can no longer take effect.
    if ((await this.branches.requireSlot(name, slot.number)).event === "deleted") throw new Outlived();
    return undefined;
  }

  private async packAfter({ branch, number }: Slot): Promise<void> {
    if (completesPack(number)) await this.upkeep.run(`pack ${branch}`, (stop) => this.packer.packSome(branch, stop));
  }

  async hasFold(pin: GraphPin): Promise<boolean> {
    return (await this.folds.read(foldKey(pin))) !== undefined;
  }

  /** False when the pin has a fold already. */
  recordFold(pin: GraphPin, layout: Layout): Promise<boolean> {
    return this.folds.create(foldKey(pin), { layout });
  }
}

export function foldKey(pin: GraphPin): string {
  return `folds/${pin.state}-${pin.type.key}`;
}
