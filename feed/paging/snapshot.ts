import type { SnapshotPage } from "../blocks.js";
import type { Head, Source } from "../source.js";
import { Filter } from "../view/filter.js";
import { ChangeView } from "../view/view.js";
import { causeOf, MAIN, versionOf } from "../wire.js";
import type { BaselineRequest } from "./baseline.js";
import { TYPED_PAGES } from "./page-formats.js";
import { PagePacker } from "./page-packer.js";
import { baselinePosition, cursorAt, holdCommit, type Position, tokenCommit } from "./position.js";
import { readToken, writeToken } from "./token.js";

export interface SnapshotRequest extends BaselineRequest {
  readonly page_token?: string | undefined;
  readonly limit?: number | undefined;
}

/** The token of a snapshot's first page, which fixes its commit. */
export function snapshotAt(head: Head, filter: Filter, { commit, aliases }: Position): string {
  return writeToken("snapshot", { head, filter }, { at: commit, aliases });
}

/** A baseline as inserts, in pages, for a reader that must be able to stop part-way. */
export async function snapshotPage(source: Source, request: SnapshotRequest): Promise<SnapshotPage> {
  const filter = new Filter(request);
  const head = await source.head(request.branch ?? MAIN);
  const token =
    request.page_token === undefined ? undefined : readToken(request.page_token, "snapshot", { head, filter });
  const { commit: at, aliases } =
    token === undefined
      ? await baselinePosition(source, head, filter, request.cursor)
      : { commit: await tokenCommit(source, head.commit, token.at), aliases: token.aliases };
  const commit = await holdCommit(source, at);
  const packer = new PagePacker(source, filter, TYPED_PAGES, request.limit);
  const { runs, next, intervals } = await packer.pack({ from: undefined, to: commit, aliases }, token?.place);
  const continues = token?.place !== undefined;
  return {
    block: {
      cause: causeOf(commit, undefined, await source.messageOf?.(commit)),
      version: versionOf(commit),
      continues,
      schema: [],
      runs,
    },
    types: continues ? [] : intervals.map((interval) => new ChangeView(interval, filter).type),
    nextType: next?.type,
    cursor: cursorAt(head, filter, { commit, aliases }),
    ...(next && { next_page_token: writeToken("snapshot", { head, filter }, { at: commit, aliases, place: next }) }),
  };
}
