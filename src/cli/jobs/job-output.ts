import { pause } from "../../../feed/backoff.js";
import type { FeedPage } from "../../../feed/wire.js";
import { BlockPrinter } from "../block-printer.js";
import type { Format } from "../options.js";
import { outputIsPipe, print, syncOutput } from "../output.js";

const LEAVING_MS = 25;

/** Where a job's events go. The cursor moves only after `settle`. */
export interface JobOutput {
  /** Whether it is worth settling after every page, and not only once the job has caught up or failed. */
  readonly eager: boolean;
  /** Whether the blocks of an unfinished round are of any use to its reader. */
  readonly salvages: boolean;
  write(page: FeedPage): Promise<void>;
  /** Hands over for good what was written up to the last page that has a cursor. */
  settle(): Promise<void>;
  /** Drops what is not settled, as far as it can. */
  close?(): Promise<void>;
}

export class PrintedOutput implements JobOutput {
  readonly printer: BlockPrinter;
  readonly eager: boolean;
  readonly salvages: boolean;
  private opening: string;

  constructor(
    private readonly format: Format,
    private readonly keepsCursor: boolean,
  ) {
    this.printer = new BlockPrinter(format);
    this.opening = format === "json" ? '{"blocks":[' : "";
    // Half of a JSON document is of no use to its reader.
    this.salvages = format !== "json";
    // A reader that closes its pipe may not have looked at the pages that the pipe took before.
    this.eager = this.salvages && !outputIsPipe();
  }

  async write({ blocks, cursor, caught_up }: FeedPage): Promise<void> {
    const closing =
      this.format === "json" && caught_up === true ? `],"cursor":${JSON.stringify(cursor)},"caught_up":true}\n` : "";
    const text = this.printer.page(blocks, cursor === undefined, this.opening, closing);
    // Only a write can tell that a pipe's reader has left, so the last newline waits until one like `head` has had time to.
    this.opening = this.keepsCursor && outputIsPipe() && text.at(-1) === 0x0a ? "\n" : "";
    if (text.length > this.opening.length) await print(text.subarray(0, text.length - this.opening.length));
  }

  async settle(): Promise<void> {
    if (this.opening === "\n") {
      await pause(LEAVING_MS);
      await this.close();
    }
    syncOutput();
  }

  async close(): Promise<void> {
    if (this.opening !== "\n") return;
    this.opening = "";
    await print("\n");
  }
}
