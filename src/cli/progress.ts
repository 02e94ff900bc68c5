import type { Command } from "commander";
import { printable } from "./output.js";
import { globalsOf } from "./target.js";

const REDRAW_MS = 100;
const CLEAR_LINE = "\r\x1b[K";

/** One line on a terminal that is drawn over as work goes on. */
export class ProgressLine {
  private drawnAt = -Infinity;
  private total = 0;

  /** Undefined where nobody would see it, or where it would be mixed with the data that the command prints. */
  static of(command: Command, printsData = false): ProgressLine | undefined {
    const shows = globalsOf(command).quiet !== true && process.stderr.isTTY && !(printsData && process.stdout.isTTY);
    return shows ? new ProgressLine() : undefined;
  }

  show(text: string): void {
    if (performance.now() - this.drawnAt < REDRAW_MS) return;
    this.drawnAt = performance.now();
    process.stderr.write(`${CLEAR_LINE}${printable(text)}`);
  }

  /** Counts that many more things as done. */
  add(count: number, things: string, doing = "writing"): void {
    this.total += count;
    if (count > 0) this.show(`${doing}: ${this.total.toLocaleString("en")} ${things}`);
  }

  /** Passes JSONL on, and counts its lines. */
  async *counting(pieces: AsyncIterable<string>): AsyncGenerator<string> {
    try {
      for await (const lines of pieces) {
        yield lines;
        this.add(lines.split("\n").length - 1, "records");
      }
    } finally {
      this.clear();
    }
  }

  clear(): void {
    if (this.drawnAt > -Infinity) process.stderr.write(CLEAR_LINE);
    this.drawnAt = -Infinity;
  }
}
