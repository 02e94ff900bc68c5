/** Reading a table's files without Lance only ever answers or declines. Each decline is announced with its reason. */
import { channel } from "node:diagnostics_channel";
import { messageOf } from "../../feed/errors.js";
import { Malformed } from "../../feed/malformed.js";
import { Interruption } from "./format/pages/file-source.js";

export interface Decline {
  /** One of a few fixed texts. */
  readonly reason: string;
  /** A failure that neither a file nor its absence explains, and so a fault in this reader. */
  readonly unexpected?: unknown;
}

const declines = channel("graphfeed:direct-read-declined");

export function onDecline(listener: (decline: Decline) => void): void {
  declines.subscribe((decline) => listener(decline as Decline));
}

export function decline(reason: string): undefined {
  declines.publish({ reason } satisfies Decline);
  return undefined;
}

export function declining<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (error instanceof Interruption) throw error;
    if (error instanceof Malformed) return decline(error.message);
    if (error instanceof RangeError) return decline("a read is out of bounds");
    if (error instanceof Error && "errno" in error) return decline("a file cannot be read");
    if (declines.hasSubscribers) declines.publish({ reason: "unexpected", unexpected: error } satisfies Decline);
    else process.emitWarning(`reading rows without Lance failed, so Lance reads them: ${messageOf(error)}`);
    return undefined;
  }
}
