/** Lets readers at one position share one derivation, and one copy of its page. */
import { LRUCache } from "lru-cache";
import { pollJson, type PollRequest } from "../../feed/paging/poll.js";
import type { Head, Source } from "../../feed/source.js";
import { type FeedPage, MAIN } from "../../feed/wire.js";
import { markOf } from "./head-watch.js";

/** Long enough for a reader that was still sending the page before. */
const KEPT_MS = 3000;
const KEPT_UNITS = 16 << 20;

/** Makes a page when the caller has room for it. */
export type InTurn = <T>(make: () => Promise<T>) => Promise<T>;

export interface SharedPage {
  readonly page: FeedPage;
  /** As it was when the page was made. */
  readonly head: Head;
}

export class SharedPages {
  private readonly making = new Map<string, Promise<SharedPage>>();
  private readonly made = new LRUCache<string, SharedPage>({
    ttl: KEPT_MS,
    ttlAutopurge: true,
    maxSize: KEPT_UNITS,
    sizeCalculation: ({ page }, key) =>
      page.blocks.reduce(
        (sum, { changes }) => changes.reduce((n, json) => n + json.length, sum + 512),
        512 + key.length,
      ),
  });

  constructor(private readonly source: Source) {}

  /** A page that is right for the head as it is now. */
  async current(request: PollRequest, inTurn: InTurn): Promise<SharedPage> {
    return this.fitting(request, markOf(await this.source.head(request.branch ?? MAIN)), false, inTurn);
  }

  /** For a reader that will go on by itself: a page with blocks will do, even if the branch has moved since. */
  next(request: PollRequest, inTurn: InTurn): Promise<SharedPage> {
    return this.fitting(request, undefined, true, inTurn);
  }

  private async fitting(
    request: PollRequest,
    mark: string | undefined,
    anyBlocks: boolean,
    inTurn: InTurn,
  ): Promise<SharedPage> {
    const key = JSON.stringify(
      Object.entries(request)
        .filter(([, value]) => value !== undefined)
        .sort(),
    );
    const earlier = await (this.making.get(key) ?? this.made.get(key));
    if (earlier !== undefined && (markOf(earlier.head) === mark || (anyBlocks && earlier.page.blocks.length > 0)))
      return earlier;
    // Whatever is being made now was begun after this call.
    let making = this.making.get(key);
    if (making === undefined) {
      making = inTurn(() => this.make(key, request)).finally(() => this.making.delete(key));
      this.making.set(key, making);
    }
    return making;
  }

  private async make(key: string, request: PollRequest): Promise<SharedPage> {
    const shared = await pollJson(this.source, request);
    this.made.set(key, shared);
    return shared;
  }
}
