/** The requests of one remote feed. They can all be ended, so that a server that hangs cannot keep the process alive. */
import { setMaxListeners } from "node:events";
import type { SignalFor } from "../client/transport.js";

/** For a question about the head, the history or the schema. A page or a baseline may be silent for the five minutes that `fetch` allows. */
const QUICK_SECONDS = 30;

export class OpenRequests {
  private readonly closing = new AbortController();

  constructor() {
    setMaxListeners(0, this.closing.signal);
  }

  /** The signal for a request, given the caller's own if it has one. */
  readonly signalFor: SignalFor = ({ pathname, searchParams }, given = this.closing.signal) => {
    const isQuick = searchParams.get("start") === "now" || !/\/(changes|baseline|diff)$/.test(pathname);
    if (!isQuick || given.aborted) return given;
    const quick = new AbortController();
    const end = (): void => {
      given.removeEventListener("abort", end);
      quick.abort(new Error(`it took more than ${QUICK_SECONDS} seconds`));
    };
    setMaxListeners(0, given);
    given.addEventListener("abort", end);
    setTimeout(end, QUICK_SECONDS * 1000).unref();
    return quick.signal;
  };

  close(): void {
    this.closing.abort();
  }
}
