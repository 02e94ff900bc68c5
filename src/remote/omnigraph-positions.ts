/**
 * Positions in Omnigraph's feed. Its own cursors and page tokens are used as they are wherever they will do. They will not
 * for a view that is applied on this side, to which a position must be bound, nor between two commits of one page. There
 * a position is `graphfeed1-<digest of the branch and view>-<kind>-<value>`. This is a stored format.
 */
import { hash } from "node:crypto";
import { cursorRejected } from "../../feed/errors.js";
import type { FeedScope, PollRequest } from "../../feed/paging/poll.js";
import { Filter } from "../../feed/view/filter.js";
import { MAIN } from "../../feed/wire.js";

const FORMAT = 1;
const OWN = /^graphfeed(\d+)-(?:([\da-f]{12})-(cursor|after|page)-(.+))?/s;

/** Stands before a feed's first commit, for which no server gives a cursor. */
export const BEGINNING = `graphfeed${FORMAT}-beginning`;

export type UpstreamPosition = Pick<PollRequest, "start" | "cursor" | "page_token">;

export class OmnigraphPositions {
  private readonly digest: string;
  private readonly viewsHere: boolean;

  constructor(scope: FeedScope) {
    const filter = new Filter(scope);
    this.digest = hash("sha256", JSON.stringify([scope.branch ?? MAIN, filter.binding])).slice(0, 12);
    this.viewsHere = filter.thinsChanges || filter.style.digestsVectors === true;
  }

  cursor(upstream: string): string {
    return this.viewsHere ? this.own("cursor", upstream) : upstream;
  }

  pageToken(upstream: string): string {
    return this.viewsHere ? this.own("page", upstream) : upstream;
  }

  after(commitId: string): string {
    return this.own("after", commitId);
  }

  /** What to send for the position in a request. */
  upstream({ start, cursor, page_token }: UpstreamPosition): UpstreamPosition {
    const given = cursor ?? page_token;
    if (given === undefined) return { start: start ?? "now" };
    const [isOwn, format, digest, kind, value] = OWN.exec(given) ?? [];
    if (isOwn === undefined && !this.viewsHere) return { start, cursor, page_token };
    if (Number(format) > FORMAT)
      throw cursorRejected(`it has format ${Number(format)}, from a newer graphfeed; this one reads format ${FORMAT}`);
    const remedy = { action: "baseline" } as const;
    if (digest !== this.digest)
      throw cursorRejected("it was made with another branch or other filters; repeat the same ones", { remedy });
    return kind === "after"
      ? { start: `after:${value ?? ""}` }
      : kind === "page"
        ? { page_token: value }
        : { cursor: value };
  }

  private own(kind: string, value: string): string {
    return `graphfeed${FORMAT}-${this.digest}-${kind}-${value}`;
  }
}
