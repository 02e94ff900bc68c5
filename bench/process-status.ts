/** What Linux says of a process. Elsewhere it is unknown. */
import { existsSync, readFileSync } from "node:fs";

function field(file: string, name: string): number | undefined {
  if (!existsSync(file)) return undefined;
  return Number(new RegExp(`${name}:\\s*(\\d+)`).exec(readFileSync(file, "utf8"))?.[1]);
}

export function peakKibibytes(pid: number): number | undefined {
  return field(`/proc/${pid}/status`, "VmHWM");
}

export function peakMegabytes(pid = 0): number {
  return ((peakKibibytes(pid) ?? NaN) * 1024) / 1e6;
}

export function bytesRead(pid: number): number | undefined {
  return field(`/proc/${pid}/io`, "rchar");
}

/** What all of its threads have spent on a processor. */
export function busyMilliseconds(pid = 0): number {
  const file = `/proc/${pid}/stat`;
  const [user, system] = existsSync(file) ? readFileSync(file, "utf8").split(" ").slice(13, 15) : [];
  return 10 * (Number(user) + Number(system));
}
