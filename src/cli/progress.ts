import type { LoadProgress } from "../client/api.js";

const REDRAW_MS = 100;
const CLEAR_LINE = "\r\x1b[K";

/** One line on a terminal that is drawn over as a load goes on. */
export class ProgressLine {
  bytesRead = 0;
  private drawnAt = -Infinity;

  /** `size` is 0 when the input's size is not known. */
  constructor(private readonly size: number) {}

  show({ phase, type, records }: LoadProgress): void {
    if (performance.now() - this.drawnAt < REDRAW_MS) return;
    this.drawnAt = performance.now();
    const share = phase === "reading" && this.size > 0 ? ` (${Math.floor((100 * this.bytesRead) / this.size)}%)` : "";
    process.stderr.write(
      `${CLEAR_LINE}${phase}${type === undefined ? "" : ` ${type}`}: ${records.toLocaleString("en")} records${share}`,
    );
  }

  clear(): void {
    process.stderr.write(CLEAR_LINE);
  }
}
