import type { Commit, Head, Source } from "../source.js";
import { type ChangesRequest, Filter } from "../view/filter.js";
import { MAIN } from "../wire.js";
import type { BaselineRequest } from "./baseline.js";
import { type Packed, PagePacker } from "./page-packer.js";
import { cursorAt, holdCommit, type Position, tokenCommit } from "./position.js";
import { readToken, writeToken } from "./token.js";

export interface SnapshotRequest extends BaselineRequest, Pick<ChangesRequest, "types"> {
  readonly page_token?: string | undefined;
  readonly limit?: number | undefined;
}

export interface SnapshotPage extends Packed {
  readonly commit: Commit;
  readonly end: { readonly next_page_token: string } | { readonly cursor: string };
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
  const commit = await holdCommit(
    source,
    token === undefined ? head.commit : await tokenCommit(source, head.commit, token.at),
  );
  if (token === undefined) filter.requireExcludedIn([commit]);
  const packer = new PagePacker(source, filter, request.limit);
  const aliases = token?.aliases;
  const packed = await packer.pack({ from: undefined, to: commit, aliases }, token?.place);
  const { next } = packed;
  const end =
    next === undefined
      ? { cursor: cursorAt(head, filter, { commit, aliases }) }
      : { next_page_token: writeToken("snapshot", { head, filter }, { at: commit, aliases, place: next }) };
  return { ...packed, commit, end };
}
