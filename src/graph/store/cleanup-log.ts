/**
 * What cleanup has condemned, as readers and writers must know it. A later pass deletes only what has stood condemned
 * for the grace period and is still unused. A writer stores what it is about to name, and then makes its last check
 * here. So a pass either sees that and spares it, or is seen by the check. docs/reference/retention.md has the whole argument.
 */
import { NumberedLog } from "../../../connectors/objects/numbered-log.js";
import type { ObjectStore } from "../../../connectors/objects/object-store.js";
import { GraphfeedError } from "../../../feed/errors.js";
import { FORMAT, Frames, PACKED_FORMAT } from "./frame.js";
import type { CleanupRecord, CommitRecord } from "./records.js";

const NONE: Entry = { number: 0, record: { graces: [], commits: [] } };

interface Entry {
  readonly number: number;
  readonly record: CleanupRecord;
}

/** A write ran beside a cleanup for so long that what it staged, or built on, may be gone. */
export class Outlived extends GraphfeedError {
  constructor() {
    super(
      "conflict",
      "a cleanup ran meanwhile, and this took more than half of its grace period; nothing was written. Try again, or give cleanup a longer --grace",
    );
  }
}

/** Taken before an operation reads anything. */
export interface Outset {
  /**
   * Throws `Outlived`. Call it once a stored record names all that the step needs, and before that step.
   * `borrowed` is a commit whose files it names, and that no branch may hold any more.
   */
  confirm(borrowed?: CommitRecord): Promise<void>;
}

export class CleanupLog {
  private readonly records: Frames<CleanupRecord>;
  private readonly log: NumberedLog;
  private entry = NONE;
  private ranges = new Map<string, CleanupRecord["commits"][number][1]>();
  private fresh = false;

  /** `onChange` drops what is cached of commits, since a pass may have rewritten them. */
  constructor(
    objects: ObjectStore,
    private readonly onChange: () => void,
  ) {
    this.log = new NumberedLog(objects, "cleanups");
    this.records = new Frames<CleanupRecord>(objects, "a cleanup's record", {
      newest: PACKED_FORMAT,
      of: ({ packs }) => (packs ? PACKED_FORMAT : FORMAT),
    });
  }

  /** The next question is answered from storage. An idle poll asks none. */
  expire(): void {
    this.fresh = false;
  }

  /** Call it before reading a commit: a pass may have rewritten the one that is cached. */
  async current(): Promise<void> {
    if (!this.fresh) await this.newest();
  }

  async isReclaimed(record: CommitRecord): Promise<boolean> {
    await this.current();
    return record.reclaimed === true || this.condemnedAt(record) !== undefined;
  }

  /** As of the last read. Zero for a commit whose deletion has begun. */
  condemnedAt({ branch, slot }: Pick<CommitRecord, "branch" | "slot">): number | undefined {
    return this.ranges.get(branch)?.find(([first, last]) => first <= slot && slot <= last)?.[2];
  }

  async outset(): Promise<Outset> {
    const [wall, steady] = [Date.now(), performance.now()];
    const { number } = await this.newest();
    return {
      confirm: async (borrowed) => {
        const grace = (await this.newest()).record.graces.find(([pass]) => pass > number)?.[1] ?? Infinity;
        // A pass that stalled may have condemned it as of a time before this operation began.
        const since = Math.min(wall, (borrowed && this.condemnedAt(borrowed)) ?? wall);
        // The wall clock can be set back, and the other stands still while the machine is suspended.
        if (Math.max(Date.now() - since, performance.now() - steady) >= grace / 2) throw new Outlived();
      },
    };
  }

  async newest(): Promise<Entry> {
    const known = this.entry;
    const { number, record = NONE.record } = await this.log.newest(async (key, found) =>
      found === known.number ? known.record : (await this.records.read(key))?.header,
    );
    // An answer that was slow may be older than one that came meanwhile.
    if (number !== this.entry.number && (this.entry === known || number > this.entry.number))
      this.take({ number, record });
    this.fresh = true;
    return this.entry;
  }

  /** Follows `last`, or throws if another cleanup has. */
  append(last: Entry, graceMs: number, commits: CleanupRecord["commits"]): Promise<Entry> {
    const shorter = last.record.graces.filter(([, grace]) => grace < graceMs);
    return this.follow(last, { ...last.record, graces: [...shorter, [last.number + 1, graceMs]], commits });
  }

  /** Every write, and every read of changes, looks at this log. A process that knows no packs fails there from now on. */
  async announcePacks(): Promise<void> {
    const last = await this.newest();
    if (last.record.packs !== true) await this.follow(last, { ...last.record, packs: true });
  }

  private async follow(last: Entry, record: CleanupRecord): Promise<Entry> {
    const number = last.number + 1;
    if (!(await this.log.append(last.number, (key) => this.records.create(key, record))))
      throw new GraphfeedError(
        "service_unavailable",
        "another cleanup is running on this graph; try again when it has ended",
      );
    this.take({ number, record });
    return { number, record };
  }

  private take(entry: Entry): void {
    this.entry = entry;
    this.ranges = new Map(entry.record.commits);
    this.onChange();
  }
}
