/** The net change between any two points, and a branch's since its merge base. Later pages stand while branches move. */
import type { BlockPage } from "../blocks.js";
import { ruleChanges } from "../changes/compare-schemas.js";
import { badRequest, cursorRejected, hasCode, noSuchBranchOrCommit, quote } from "../errors.js";
import { gapAt } from "../gap.js";
import { item } from "../item.js";
import type { ChainPoint } from "../lineage/chain.js";
import { mergeBases } from "../lineage/merge-base.js";
import { commitAtTime, isTimePoint, timeOf } from "../lineage/time-point.js";
import type { Commit, Source } from "../source.js";
import { type ChangesRequest, Filter } from "../view/filter.js";
import { causeOf, type CommitInfo, commitInfo, type DiffPage, MAIN, versionOf } from "../wire.js";
import { JSON_PAGES, jsonBody } from "./page-formats.js";
import { type PageFormat, PagePacker, requireLimit } from "./page-packer.js";
import { freshPosition, referencesOf, tokenCommit } from "./position.js";
import { summarise, type Summary } from "./summary.js";
import { damaged, readToken, type Token, writeToken } from "./token.js";

interface DiffOptions extends ChangesRequest {
  /** Counts by type in place of the changes. */
  readonly summary?: boolean | undefined;
  readonly page_token?: string | undefined;
  /** Changes in a page. */
  readonly limit?: number | undefined;
}

export interface DiffRequest extends DiffOptions {
  /** Each a branch, a commit or `at:<time>`. A time is one on the branch that the other side names, or else on main. */
  readonly from: string;
  readonly to: string;
}

export interface BranchPair {
  readonly source: string;
  /** By default main. */
  readonly target?: string | undefined;
}

export interface BranchDiffRequest extends BranchPair, DiffOptions {}

export interface MergeBase {
  readonly source: string;
  readonly target: string;
  readonly source_commit_id: string;
  readonly target_commit_id: string;
  readonly merge_base: CommitInfo;
}

/** Two sides that have been resolved to commits. */
interface Diff {
  readonly heading: Pick<DiffPage, "from_commit_id" | "to_commit_id" | "base_commit_id">;
  page<C>(format: PageFormat<C>): Promise<BlockPage<C>>;
  rules(): Promise<Pick<DiffPage, "schema_rules">>;
  summary(): Promise<Summary>;
}

type Visible = (branch: string) => boolean;

/** What the two names stand for, and the merge bases if the comparison starts from those. */
type Resolve = (
  pinned: { first: ChainPoint; second: ChainPoint } | undefined,
) => Promise<{ first: Commit; second: Commit; bases?: readonly Commit[] }>;

/** A side on a branch that is not `visible` reads as one that does not exist. */
export async function diff(source: Source, request: DiffRequest, visible?: Visible): Promise<DiffPage> {
  return diffPage(await diffOfSides(source, request, visible), request);
}

/** One page of a diff, as a block of its later side. */
export async function diffBlock<C>(
  source: Source,
  request: DiffRequest,
  format: PageFormat<C>,
  visible?: Visible,
): Promise<BlockPage<C>> {
  return (await diffOfSides(source, request, visible)).page(format);
}

function diffOfSides(source: Source, request: DiffRequest, visible: Visible = () => true): Promise<Diff> {
  return resolveDiff(source, request, [request.from, request.to], async (pinned) => ({
    first: await side(source, request.from, request.to, pinned?.first, visible),
    second: await side(source, request.to, request.from, pinned?.second, visible),
  }));
}

export async function branchDiff(source: Source, request: BranchDiffRequest): Promise<DiffPage> {
  const { target = MAIN } = request;
  const review = await resolveDiff(source, request, [target, request.source, "review"], async (pinned) => {
    const [first, second] = [
      await tip(source, target, pinned?.first),
      await tip(source, request.source, pinned?.second),
    ];
    return { first, second, bases: await mergeBases(source, [second], [first]) };
  });
  return diffPage(review, request);
}

export async function branchMergeBase(source: Source, { source: name, target = MAIN }: BranchPair): Promise<MergeBase> {
  const [from, into] = [await tip(source, name), await tip(source, target)];
  const merge_base = commitInfo(item(await mergeBases(source, [from], [into]), 0));
  return { source: name, target, source_commit_id: from.id, target_commit_id: into.id, merge_base };
}

async function diffPage(resolved: Diff, request: DiffOptions): Promise<DiffPage> {
  if (request.summary === true) return { ...resolved.heading, ...(await resolved.summary()), changes: [] };
  const { block, ...end } = await resolved.page(JSON_PAGES);
  const rules = block.continues ? {} : await resolved.rules();
  return { ...resolved.heading, ...rules, ...jsonBody(block, request.types), ...end };
}

async function resolveDiff(
  source: Source,
  request: DiffOptions,
  sides: readonly string[],
  resolve: Resolve,
): Promise<Diff> {
  const filter = new Filter(request);
  requireLimit(request.limit);
  if (request.summary === true && request.page_token !== undefined) throw badRequest("a summary has no pages");
  const scope = { head: await source.head(MAIN), filter, sides };
  const token = request.page_token === undefined ? undefined : readToken(request.page_token, "diff", scope);
  const { first, second: to, bases } = await resolve(token && pinnedBy(token));
  const from = (await source.olderEnd?.(bases ?? [first], to, first)) ?? bases?.[0] ?? first;

  const references = await referencesOf(source, filter, to);
  const { aliases } = token ?? (await freshPosition(source, filter, from, references));
  const range = { from, to, aliases, references };
  return {
    heading: { from_commit_id: from.id, to_commit_id: to.id, ...(bases && { base_commit_id: from.id }) },
    rules: () => ruleChanges(source, range, filter),
    summary: () => summarise(source, range, filter),
    page: async (format) => {
      const packer = new PagePacker(source, filter, format, request.limit);
      const { schema, runs, next: place } = await packer.pack(range, token?.place);
      const cause = causeOf(to, from.id === to.parent ? undefined : from, await source.messageOf?.(to));
      return {
        block: { cause, version: versionOf(to), continues: token !== undefined, schema, runs },
        ...(place && { next_page_token: writeToken("diff", scope, { at: to, from: first, aliases, place }) }),
      };
    },
  };
}

function pinnedBy({ from, at, place }: Token): { first: ChainPoint; second: ChainPoint } {
  if (from === undefined || place === undefined) throw damaged();
  return { first: from, second: at };
}

/** `pinned` is what the name stood for on the first page. */
async function tip(source: Source, branch: string, pinned?: ChainPoint): Promise<Commit> {
  const { commit } = await source.head(branch);
  return pinned === undefined ? commit : tokenCommit(source, commit, pinned);
}

async function side(
  source: Source,
  name: string,
  other: string,
  pinned: ChainPoint | undefined,
  visible: Visible,
): Promise<Commit> {
  const commit = isTimePoint(name)
    ? await sideAtTime(source, name, other, pinned, visible)
    : await namedSide(source, name, pinned, visible);
  if (commit.gone ?? commit.reclaimed) throw gapAt(commit.id);
  if (pinned !== undefined && pinned.id !== commit.id) throw cursorRejected(`${quote(name)} names another commit now`);
  return commit;
}

async function sideAtTime(
  source: Source,
  name: string,
  other: string,
  pinned: ChainPoint | undefined,
  visible: Visible,
): Promise<Commit> {
  const branch = visible(other) && (await hasBranch(source, other)) ? other : MAIN;
  if (!visible(branch)) throw noSuchBranchOrCommit(name, undefined);
  const commit = await tip(source, branch, pinned);
  return pinned === undefined ? commitAtTime(source, commit, timeOf(name)) : commit;
}

async function namedSide(
  source: Source,
  name: string,
  pinned: ChainPoint | undefined,
  visible: Visible,
): Promise<Commit> {
  const isBranch = await hasBranch(source, name);
  const found = await source.commit(name);
  const named = found && visible(found.branch) && (!isBranch || found.id === name) ? found : undefined;
  if (isBranch && visible(name) && named !== undefined)
    throw badRequest(`${quote(name)} is both a branch and a commit`);
  const commit = isBranch && visible(name) ? await tip(source, name, pinned) : named;
  if (commit === undefined)
    throw noSuchBranchOrCommit(name, visible(MAIN) ? (await source.head(MAIN)).commit.id : undefined);
  return commit;
}

function hasBranch(source: Source, name: string): Promise<boolean> {
  return source.head(name).then(
    () => true,
    (error: unknown) => {
      if (hasCode(error, "not_found") || hasCode(error, "bad_request")) return false;
      throw error;
    },
  );
}
