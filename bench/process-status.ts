/** What Linux says of a process. Elsewhere it is unknown. */
import { existsSync, readFileSync } from "node:fs";

function field(file: string, name: string): number | undefined {
  if (!existsSync(file)) return undefined;
  return Number(new RegExp(`${name}:\\s*(\\d+)`).exec(readFileSync(file, "utf8"))?.[1]);
}

export function peakKibibytes(pid: number): number | undefined {
  return field(`/proc/${pid}/status`, "VmHWM");
}

export function bytesRead(pid: number): number | undefined {
  return field(`/proc/${pid}/io`, "rchar");
}
