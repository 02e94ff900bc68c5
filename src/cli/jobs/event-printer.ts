/** Turns a feed's pages into NDJSON. In a long run of wide rows, a thread encodes one while the next is read. */
import { setImmediate as otherWork } from "node:timers/promises";
import { spareThreads, threadTask } from "../../../connectors/threads/thread-pool.js";
import { changeCount, type TypedPage } from "../../../feed/blocks.js";
import { writeEventLines } from "../../../feed/encode/event-lines.js";
import { JsonBytes } from "../../../feed/values/json-bytes.js";
import type { encodeEvents } from "./event-task.js";
import { shared, type SharedBytes } from "./shared-bytes.js";

/** Narrower rows cost nearly as much to pass to a thread as to encode. */
const WIDE_LINE_BYTES = 2048;
/** Pages of wide rows must have given this much text, one after another, before a thread is worth starting. */
const WIDE_RUN_BYTES = 4 << 20;

const encodeOnThread = threadTask<typeof encodeEvents>("src/cli/jobs/event-task.js", "encodeEvents");

export class EventPrinter {
  private readonly out = new JsonBytes();
  private wideBytes = 0;
  private starting = false;
  /** Set once the thread has answered, so that no page waits for it to start. */
  private pack: ((page: TypedPage) => Uint8Array) | undefined;
  /** The page that the thread has, whose text has not been printed. */
  private away: { readonly text: Promise<SharedBytes>; readonly changes: number; done: boolean } | undefined;
  /** Memory for the next page and for its text. The thread is done with one page before it gets another. */
  private input: SharedArrayBuffer | undefined;
  private spare: SharedArrayBuffer | undefined;

  /** `print` must be done with the bytes when it resolves, since they are then overwritten. */
  constructor(
    private readonly print: (bytes: Uint8Array) => Promise<void>,
    private readonly encodeAside = spareThreads() > 0 ? encodeOnThread : undefined,
  ) {}

  /** A page with a cursor is printed when this resolves, as are all before it. Any other may wait for the next call. */
  async page(page: TypedPage): Promise<void> {
    const { pack, encodeAside } = this;
    const unfinished = page.cursor === undefined;
    const changes = page.blocks.reduce((sum, block) => sum + changeCount(block), 0);
    if (encodeAside !== undefined && unfinished && this.wideBytes >= WIDE_RUN_BYTES) {
      if (!this.starting) this.startThread(encodeAside);
      // The thread's answer arrives only in a turn of the event loop.
      await otherWork();
      // While the thread is still busy, this core encodes too.
      if (pack !== undefined && this.away?.done !== false) return this.sendAway(encodeAside, pack(page), changes);
    }
    const { out } = this;
    out.length = 0;
    let bytes = 0;
    for (const pieces = writeEventLines(out, page.blocks, unfinished); pieces.next().done !== true;) {
      if (this.away !== undefined) continue;
      bytes += out.length;
      await this.print(out.lend());
      // A source that reads ahead needs turns of the event loop, which a write to a file does not give.
      await otherWork();
    }
    await this.flush();
    this.measure(bytes + out.length, changes);
    if (out.length > 0) await this.print(out.lend());
  }

  /** Prints the page that is still waiting, if there is one. */
  async flush(): Promise<void> {
    const { away } = this;
    this.away = undefined;
    if (away === undefined) return;
    const text = await away.text;
    this.measure(text.length, away.changes);
    await this.print(text);
    this.spare = text.buffer;
  }

  private async sendAway(encode: typeof encodeOnThread, packed: Uint8Array, changes: number): Promise<void> {
    const page = shared(packed, this.input);
    this.input = page.buffer;
    const next = { text: encode({ value: { page, into: this.spare } }), changes, done: false };
    this.spare = undefined;
    // A failure is met when the text is printed.
    const settled = (): void => void (next.done = true);
    next.text.then(settled, settled);
    // If the earlier page fails, this one must never be printed, or the output would have a hole.
    await this.flush();
    this.away = next;
  }

  private measure(bytes: number, changes: number): void {
    this.wideBytes = bytes < WIDE_LINE_BYTES * changes ? 0 : this.wideBytes + bytes;
  }

  /** Where no thread can start, all pages are encoded here. */
  private startThread(encode: typeof encodeOnThread): void {
    this.starting = true;
    const start = async (): Promise<void> => {
      const { encodePage } = await import("../../../feed/encode/page-transport.js");
      await encode({ value: { page: shared(encodePage({ blocks: [] }), undefined), into: undefined } });
      this.pack = encodePage;
    };
    start().catch(() => undefined);
  }
}
