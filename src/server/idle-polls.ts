/** Most polls find nothing new. One that repeats an idle poll gets the same answer, once the head is seen not to have moved. */
import { setImmediate as nextTurn } from "node:timers/promises";
import { LRUCache } from "lru-cache";
import type { Head, Source } from "../../feed/source.js";
import { markOf } from "../push/head-watch.js";

const KEPT_BYTES = 8 << 20;

export interface IdlePoll {
  readonly source: Source;
  readonly branch: string;
  readonly mark: string;
  readonly body: Buffer;
}

export class IdlePolls {
  /** By URL, which names the graph and all that is asked of it. */
  private readonly known = new LRUCache<string, IdlePoll>({
    maxSize: KEPT_BYTES,
    sizeCalculation: ({ body }, url) => 8192 + url.length + body.length,
  });
  private waiting: Map<Source, Map<string, Promise<string | undefined>>> | undefined;

  get(url: string): IdlePoll | undefined {
    return this.known.get(url);
  }

  set(url: string, source: Source, head: Head, body: Buffer): void {
    this.known.set(url, { source, branch: head.branch, mark: markOf(head), body });
  }

  forget(url: string): void {
    this.known.delete(url);
  }

  /**
   * The head's mark, or none if it cannot be read. The polls of one turn of the event loop share a look at it, which
   * begins after the last of them came: so none can miss a commit that was acknowledged before it was sent.
   */
  markNow({ source, branch }: IdlePoll): Promise<string | undefined> {
    const waiting = (this.waiting ??= new Map<Source, Map<string, Promise<string | undefined>>>());
    let branches = waiting.get(source);
    if (branches === undefined) waiting.set(source, (branches = new Map<string, Promise<string | undefined>>()));
    let mark = branches.get(branch);
    if (mark === undefined) {
      mark = nextTurn()
        .then(() => {
          this.waiting = undefined;
          return source.head(branch);
        })
        .then(markOf, () => undefined);
      branches.set(branch, mark);
    }
    return mark;
  }
}
