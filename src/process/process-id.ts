import { hostname } from "node:os";
import { isErrno } from "../../connectors/objects/errno.js";

export interface ProcessId {
  readonly host: string;
  readonly pid: number;
}

export function thisProcess(): ProcessId {
  return { host: hostname(), pid: process.pid };
}

/** Only known of one on this machine. It spares a wait, and safety never rests on it. */
export function hasDied({ host, pid }: ProcessId): boolean {
  try {
    return host === hostname() && !process.kill(pid, 0);
  } catch (error) {
    return isErrno(error, "ESRCH");
  }
}
