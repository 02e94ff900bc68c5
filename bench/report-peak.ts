/** Preloaded into a measured process. Its last line on standard error is its peak resident memory, in KiB. */
import { existsSync, readFileSync } from "node:fs";

const STATUS = "/proc/self/status";

process.on("exit", () => {
  // On Linux `maxRSS` starts from the size of the parent, so the kernel's mark for this program alone is preferred.
  const own = existsSync(STATUS) ? /VmHWM:\s*(\d+)/.exec(readFileSync(STATUS, "utf8"))?.[1] : undefined;
  console.error(own ?? String(process.resourceUsage().maxRSS));
});
