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

export function announce(decline: Decline): void {
  if (declines.hasSubscribers) declines.publish(decline);
  else if (decline.unexpected !== undefined)
    process.emitWarning(`reading rows without Lance failed, so Lance reads them: ${messageOf(decline.unexpected)}`);
}

export function declining<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (error instanceof Interruption) throw error;
    announce(declineFor(error));
    return undefined;
  }
}

function declineFor(error: unknown): Decline {
  if (error instanceof Malformed) return { reason: error.message };
  if (error instanceof RangeError) return { reason: "a read is out of bounds" };
  if (error instanceof Error && "errno" in error) return { reason: "a file cannot be read" };
  return { reason: "unexpected", unexpected: error };
}
