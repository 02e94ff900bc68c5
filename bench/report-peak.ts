/**
 * Preloaded into a measured process. Its last line on standard error is its peak resident memory in KiB, the bytes it read,
 * and its microseconds on a processor.
 */
import { bytesRead, peakKibibytes } from "./process-status.js";

process.on("exit", () => {
  // On Linux `maxRSS` starts from the size of the parent, so the kernel's mark for this program alone is preferred.
  const { maxRSS, userCPUTime, systemCPUTime } = process.resourceUsage();
  console.error(
    `${peakKibibytes(process.pid) ?? maxRSS} ${bytesRead(process.pid) ?? NaN} ${userCPUTime + systemCPUTime}`,
  );
});
