/** Preloaded into a measured process. Its last line on standard error is its peak resident memory in KiB, and the bytes it read. */
import { bytesRead, peakKibibytes } from "./process-status.js";

process.on("exit", () => {
  // On Linux `maxRSS` starts from the size of the parent, so the kernel's mark for this program alone is preferred.
  console.error(`${peakKibibytes(process.pid) ?? process.resourceUsage().maxRSS} ${bytesRead(process.pid) ?? NaN}`);
});
