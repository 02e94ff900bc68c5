/** Preloaded into a measured process. Its last line on standard error is its peak resident memory in KiB, and the bytes it read. */
import { existsSync, readFileSync } from "node:fs";

function field(file: string, name: string): string | undefined {
  return existsSync(file) ? new RegExp(`${name}:\\s*(\\d+)`).exec(readFileSync(file, "utf8"))?.[1] : undefined;
}

process.on("exit", () => {
  // On Linux `maxRSS` starts from the size of the parent, so the kernel's mark for this program alone is preferred.
  const peak = field("/proc/self/status", "VmHWM") ?? process.resourceUsage().maxRSS;
  console.error(`${peak} ${field("/proc/self/io", "rchar") ?? NaN}`);
});
