import { type Block, eventWriter } from "../../feed/wire.js";
import { causeText, changeText } from "./change-text.js";
import type { Format } from "./options.js";

/** Turns pages into output as they come, and joins a block that was split between them. */
export class BlockPrinter {
  private blocks = 0;
  private open = false;

  constructor(private readonly format: Format) {}

  get printedAny(): boolean {
    return this.blocks > 0;
  }

  /** `unfinished` says that the last block goes on in the next page. */
  page(blocks: readonly Block[], unfinished: boolean): string {
    return blocks.map((block, index) => this.block(block, !unfinished || index < blocks.length - 1)).join("");
  }

  private block({ cause, changes }: Block, ends: boolean): string {
    const starts = !this.open;
    const follows = this.printedAny;
    if (starts) this.blocks++;
    this.open = !ends;
    switch (this.format) {
      case "ndjson": {
        const event = eventWriter(cause);
        return changes.map((change, index) => `${event(change, ends && index === changes.length - 1)}\n`).join("");
      }
      case "json": {
        const start = starts
          ? `${follows ? "," : ""}{"cause":${JSON.stringify(cause)},"changes":[`
          : changes.length > 0
            ? ","
            : "";
        return `${start}${changes.join(",")}${ends ? "]}" : ""}`;
      }
      case "text": {
        const header = starts
          ? `${follows ? "\n" : ""}${causeText(cause)}\n${changes.length === 0 ? "  (no changes)\n" : ""}`
          : "";
        return header + changes.map((change) => `${changeText(change)}\n`).join("");
      }
    }
  }
}
