/**
 * Finds rows by a 32-bit checksum. Many fragments share one sorted run, and there are few runs, so a search costs about
 * the same however many fragments a table has.
 */
import { lastAtMost } from "../../connectors/lance/format/pages/page.js";
import { item } from "../../feed/item.js";

/** A run takes in the one before it unless that is this many times as large. */
const GROWTH = 4;

export interface Member {
  /** Every offset is below it. */
  readonly physicalRows: number;
}

interface Run<M> {
  readonly members: readonly M[];
  /** A row's number is its offset plus its member's entry here. */
  readonly firstRows: readonly number[];
  /** Pairs of a row's number and its checksum, in the order of the checksums. */
  readonly pairs: Uint32Array;
  readonly physicalRows: number;
  /** The physical rows of the members that were removed. */
  removedRows: number;
}

export class ChecksumRuns<M extends Member> {
  private runs: Run<M>[] = [];
  private readonly runOf = new Map<M, Run<M>>();

  /** `fill` notes at most `rows` rows. Nothing is added if it fails. */
  async add(
    members: readonly M[],
    rows: number,
    fill: (note: (member: M, offset: number, checksum: number) => void) => Promise<void>,
  ): Promise<void> {
    const builder = new RunBuilder(members, rows);
    await fill((member, offset, checksum) => builder.note(member, offset, checksum));
    this.push(builder.finish());
    const sizeAt = (index: number): number => this.runs.at(index)?.pairs.length ?? Infinity;
    let [count, size] = [1, sizeAt(-1)];
    while (sizeAt(-count - 1) <= GROWTH * size) size += sizeAt(-++count);
    if (count > 1) this.merge(this.runs.slice(-count));
  }

  remove(members: Iterable<M>): void {
    for (const member of members) {
      const run = this.runOf.get(member);
      if (run !== undefined) run.removedRows += member.physicalRows;
      this.runOf.delete(member);
    }
    const sparse = this.runs.filter(({ removedRows, physicalRows }) => 2 * removedRows > physicalRows);
    if (sparse.length > 0) this.merge(sparse);
  }

  /** The offsets of the rows that have one of these checksums. */
  find(checksums: ReadonlySet<number>): Map<M, number[]> {
    const found = new Map<M, number[]>();
    const note = (member: M, offset: number): void => {
      if (found.get(member)?.push(offset) === undefined) found.set(member, [offset]);
    };
    for (const run of this.runs) {
      for (const checksum of checksums)
        for (let at = firstPairWith(run.pairs, checksum); run.pairs[at + 1] === checksum; at += 2)
          this.visit(run, at, note);
    }
    return found;
  }

  private visit(run: Run<M>, at: number, use: (member: M, offset: number, checksum: number) => void): void {
    const row = item(run.pairs, at);
    const index = lastAtMost(run.firstRows, row);
    const member = item(run.members, index);
    if (this.runOf.has(member)) use(member, row - item(run.firstRows, index), item(run.pairs, at + 1));
  }

  private merge(runs: readonly Run<M>[]): void {
    const members = runs.flatMap((run) => run.members.filter((member) => this.runOf.has(member)));
    this.runs = this.runs.filter((run) => !runs.includes(run));
    if (members.length === 0) return;
    const builder = new RunBuilder(members, runs.reduce((sum, { pairs }) => sum + pairs.length, 0) / 2);
    const note = builder.note.bind(builder);
    for (const run of runs) for (let at = 0; at < run.pairs.length; at += 2) this.visit(run, at, note);
    this.push(builder.finish());
  }

  private push(run: Run<M>): void {
    this.runs.push(run);
    for (const member of run.members) this.runOf.set(member, run);
  }
}

class RunBuilder<M extends Member> {
  private readonly firstRows = new Map<M, number>();
  private readonly physicalRows: number = 0;
  private readonly pairs: Uint32Array;
  private used = 0;

  constructor(members: readonly M[], rows: number) {
    for (const member of members) {
      this.firstRows.set(member, this.physicalRows);
      this.physicalRows += member.physicalRows;
    }
    this.pairs = new Uint32Array(2 * rows);
  }

  note(member: M, offset: number, checksum: number): void {
    this.pairs[this.used++] = (this.firstRows.get(member) ?? 0) + offset;
    this.pairs[this.used++] = checksum;
  }

  finish(): Run<M> {
    const { firstRows, physicalRows, used } = this;
    const pairs = used === this.pairs.length ? this.pairs : this.pairs.slice(0, used);
    new BigUint64Array(pairs.buffer).sort();
    return { members: [...firstRows.keys()], firstRows: [...firstRows.values()], pairs, physicalRows, removedRows: 0 };
  }
}

/** The position of the first pair whose checksum is at least this one. */
function firstPairWith(pairs: Uint32Array, checksum: number): number {
  let low = 0;
  for (let high = pairs.length / 2; low < high;) {
    const middle = (low + high) >>> 1;
    if ((pairs[2 * middle + 1] ?? 0) < checksum) low = middle + 1;
    else high = middle;
  }
  return 2 * low;
}
