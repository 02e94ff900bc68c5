/**
 * Shares the reading of a large load between this thread and the others. The text is cut into parts, which are read and
 * sorted in any order, and enter the load in their own. So the first fault is still the one that is reported.
 */
import { setImmediate as nextTurn } from "node:timers/promises";
import { borrowMemory, dropSpareMemory, returnMemory } from "../../../../connectors/threads/shared-memory.js";
import { endIdleThreads, spareThreads, threadTask } from "../../../../connectors/threads/thread-pool.js";
import { copyInto } from "../../../../feed/values/arena.js";
import type { LineReader } from "./line-reader.js";
import { claim, type Part, PartSorter, piecesOf, type SortedPart, type sortPart } from "./sort-part.js";

/** One is being read, and the other is at hand when that is done. */
const PARTS_PER_THREAD = 2;
const MOST_WAITING = 6;
/** A thread takes about as long to start as this many parts take to read. */
const PARTS_BEFORE_THREADS = 2;
/** Beside a load of this size, starting a thread again for the next one costs little. */
const VERY_LARGE_BYTES = 128 << 20;

const sortOnThread = threadTask<typeof sortPart>("src/graph/write/jsonl/sort-part.js", "sortPart");

let loads = 0;

interface Waiting {
  readonly part: Part;
  readonly sorted: Promise<SortedPart | undefined>;
  isDone: boolean;
}

export class ReadAhead {
  /** Small enough to be sorted within the processor's cache. */
  static readonly partBytes: number = 4 << 20;
  private readonly number = ++loads;
  private readonly sorter: PartSorter;
  private filling: (Part & { readonly ends: number[] }) | undefined;
  private waiting: Waiting[] = [];
  private bytes = 0;
  private trustsThreads = true;

  constructor(private readonly reader: LineReader) {
    this.sorter = new PartSorter(reader.intake.catalog, reader.intake.options);
  }

  /** A piece that `wholeLines` gave. */
  async add(piece: Buffer): Promise<void> {
    const { partBytes } = ReadAhead;
    this.bytes += piece.length;
    if (this.bytes <= PARTS_BEFORE_THREADS * partBytes || spareThreads() === 0 || piece.length > partBytes) {
      await this.catchUp();
      await this.readInTurn([piece]);
      return;
    }
    if (this.filling !== undefined && (this.filling.ends.at(-1) ?? 0) + piece.length > partBytes) {
      await this.start(this.filling);
      while (this.waiting[0]?.isDone === true || this.waiting.length >= MOST_WAITING) await this.takeFirst();
    }
    const { memory, ends } = (this.filling ??= {
      memory: borrowMemory(partBytes),
      ends: [],
      claimed: new Uint8Array(new SharedArrayBuffer(1)),
    });
    const start = ends.at(-1) ?? 0;
    copyInto(Buffer.from(memory), start, piece);
    ends.push(start + piece.length);
  }

  /** Brings all that was added into the load. Once this or `add` has thrown, nothing is left to bring. */
  async catchUp(): Promise<void> {
    const rest = this.filling;
    if (rest !== undefined && this.waiting.length > 0) await this.start(rest, false);
    else if (rest !== undefined) {
      this.filling = undefined;
      await this.readInTurn(piecesOf(rest));
      returnMemory(rest.memory);
    }
    while (this.waiting.length > 0) await this.takeFirst();
  }

  /** Brings the rest into the load. Writing a very large one needs the memory that reading it has taken. */
  async end(): Promise<void> {
    await this.catchUp();
    if (this.bytes < VERY_LARGE_BYTES) return;
    endIdleThreads();
    dropSpareMemory();
  }

  /** The number of the line after all that was added. */
  async nextLine(): Promise<number> {
    await this.catchUp();
    return this.reader.line;
  }

  /** Counts lines that were read in another way, after `nextLine`. */
  skipLines(count: number): void {
    this.reader.line += count;
  }

  private async start(part: Part, mayHandOver = true): Promise<void> {
    const { catalog, options } = this.reader.intake;
    this.filling = undefined;
    // A thread's answer is seen only between turns.
    await nextTurn();
    const unfinished = this.waiting.filter(({ isDone }) => !isDone).length;
    const handsOver = mayHandOver && this.trustsThreads && unfinished < PARTS_PER_THREAD * spareThreads();
    const load = { number: this.number, catalogId: catalog.id, schema: catalog.stored, options };
    const sorted = handsOver ? sortOnThread({ value: { load, part } }) : this.sorter.sort(part);
    const waiting: Waiting = { part, sorted, isDone: false };
    this.waiting.push(waiting);
    // A failure is met when the part's turn comes.
    const done = sorted.catch(() => undefined).then(() => (waiting.isDone = true));
    if (!handsOver) await done;
  }

  private async takeFirst(): Promise<void> {
    const { reader } = this;
    const { intake } = reader;
    // If this part fails, the later ones are dropped.
    const [first, ...later] = this.waiting.splice(0);
    if (first === undefined) return;
    const sorted = await first.sorted.catch((error: unknown) => {
      // A thread may be unable to start, or may die. Unless it has begun to overwrite the text, nothing is lost.
      if (!claim(first.part)) throw error;
      this.trustsThreads = false;
      return undefined;
    });
    if (sorted === undefined) {
      await this.readInTurn(piecesOf(first.part));
    } else {
      for (const run of sorted.runs)
        if (run.blocks.length > 0) await intake.of(intake.catalog.type(run.key)).addRun(run, reader.line - 1);
      reader.line += sorted.lines;
      await intake.endBatch();
    }
    returnMemory(first.part.memory);
    this.waiting = later;
  }

  private async readInTurn(pieces: readonly Buffer[]): Promise<void> {
    for (const piece of pieces) {
      this.reader.read(piece);
      await this.reader.intake.endBatch();
    }
  }
}
