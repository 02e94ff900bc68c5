import { pause } from "../../../feed/backoff.js";
import type { TypedPage } from "../../../feed/blocks.js";
import { BlockPrinter } from "../block-printer.js";
import type { Format } from "../options.js";
import { outputIsPipe, print, syncOutput } from "../output.js";
import type { JobOutput } from "./cursor-keeper.js";
import { EventPrinter } from "./event-printer.js";

const LEAVING_MS = 25;

export class PrintedOutput implements JobOutput {
  readonly printer: BlockPrinter;
  readonly eager: boolean;
  readonly salvages: boolean;
  private readonly events: EventPrinter | undefined;
  private opening: string;
  private holdsNewline = false;

  constructor(
    private readonly format: Format,
    private readonly keepsCursor: boolean,
  ) {
    this.printer = new BlockPrinter(format);
    this.events = format === "ndjson" ? new EventPrinter((text) => this.print(text)) : undefined;
    this.opening = format === "json" ? '{"blocks":[' : "";
    // Half of a JSON document is of no use to its reader.
    this.salvages = format !== "json";
    // A reader that closes its pipe may not have looked at the pages that the pipe took before.
    this.eager = this.salvages && !outputIsPipe();
  }

  async write(page: TypedPage): Promise<void> {
    if (this.events !== undefined) return this.events.page(page);
    const { blocks, cursor, caught_up } = page;
    const closing =
      this.format === "json" && caught_up === true ? `],"cursor":${JSON.stringify(cursor)},"caught_up":true}\n` : "";
    const text = this.printer.page(blocks, cursor === undefined, this.opening, closing);
    this.opening = "";
    if (text.length > 0) await this.print(text);
  }

  async settle(): Promise<void> {
    if (this.holdsNewline) {
      await pause(LEAVING_MS);
      await this.printNewline();
    }
    syncOutput();
  }

  async close(): Promise<void> {
    try {
      await this.events?.flush();
    } finally {
      await this.printNewline();
    }
  }

  /** Only a write can tell that a pipe's reader has left, so the last newline waits until one like `head` has had time to. */
  private async print(text: Uint8Array): Promise<void> {
    await this.printNewline();
    this.holdsNewline = this.keepsCursor && outputIsPipe() && text.at(-1) === 0x0a;
    await print(this.holdsNewline ? text.subarray(0, -1) : text);
  }

  private async printNewline(): Promise<void> {
    if (!this.holdsNewline) return;
    this.holdsNewline = false;
    await print("\n");
  }
}
