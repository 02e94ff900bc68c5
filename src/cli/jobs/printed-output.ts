import { pause } from "../../../feed/backoff.js";
import type { TypedPage } from "../../../feed/blocks.js";
import { BlockPrinter } from "../block-printer.js";
import type { Format } from "../options.js";
import { outputIsPipe, print, syncOutput } from "../output.js";
import type { JobOutput } from "./cursor-keeper.js";

const LEAVING_MS = 25;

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

  async write({ blocks, cursor, caught_up }: TypedPage): Promise<void> {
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
