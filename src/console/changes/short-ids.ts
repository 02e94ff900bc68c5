/** The console shows a graph's commit by the end of its id, so it has to find a commit by that too. */
import { type CommitInfo, MAIN } from "../../../feed/wire.js";
import type { RemoteGraph } from "../../client/remote-graph.js";
import { tableVersion } from "../parts/commit-labels.js";
import { correct } from "../shell/route.js";
import { unlessForbidden, unlessUnreadable, useSession } from "../shell/session.js";
import { type Load, useLoad } from "../shell/use-load.js";

const SHORT_ID = /^[0-9A-HJKMNP-TV-Z]{7,25}$/i;
const PAGE = 1000;
const MOST_SEARCHED = 100_000;

/** Writes out each short id among these parameters of the address. Its value is true once none is left to look for. */
export function useFullIds(...names: string[]): Pick<Load<boolean>, "value" | "error"> {
  const { api, route } = useSession();
  const short = names
    .map((name) => [name, route.params.get(name) ?? ""] as const)
    .filter(([, id]) => SHORT_ID.test(id));
  const given = names.flatMap((name) => route.params.get(name) ?? []);
  const search = useLoad(short.length > 0 ? JSON.stringify(short) : undefined, async (signal) => {
    const found: Record<string, string> = {};
    for (const [name, text] of short) {
      const id = await commitEndingIn(api, text, given, signal);
      if (id !== undefined) found[name] = id;
    }
    signal.throwIfAborted();
    correct(found);
    return Object.keys(found).length === 0;
  });
  return short.length > 0 ? search : { value: true, error: undefined };
}

/** A token that may not list the branches can still search those among the `given` names. */
async function commitEndingIn(
  api: RemoteGraph,
  text: string,
  given: readonly string[],
  signal: AbortSignal,
): Promise<string | undefined> {
  const { branches = given.filter((name) => name !== text && /^[\w./-]+$/.test(name)) } =
    (await api.branches().catch(unlessForbidden)) ?? {};
  if (branches.includes(text)) return undefined;
  let searched = 0;
  for await (const id of commitIds(api, new Set([MAIN, ...branches]), signal)) {
    if (tableVersion(id) !== undefined || ++searched > MOST_SEARCHED) break;
    if (id.endsWith(text.toUpperCase())) return id;
  }
  return undefined;
}

/** The proposals and the history of each branch, and then what was merged from branches that are gone. */
async function* commitIds(api: RemoteGraph, branches: Iterable<string>, signal: AbortSignal): AsyncGenerator<string> {
  const seen = new Set<string>();
  const merged: (string | null)[] = [];
  function* unseen(commits: readonly CommitInfo[]): Generator<string> {
    for (const { graph_commit_id: id, merged_parent_commit_id } of commits) {
      if (seen.has(id)) return;
      seen.add(id);
      merged.push(merged_parent_commit_id);
      yield id;
    }
  }
  for (const branch of branches) {
    yield* unseen(
      (await api.commits({ branch, listing: "unpublished" }, signal).catch(unlessUnreadable))?.commits ?? [],
    );
    let page_token: string | undefined;
    do {
      const page = await api.commits({ branch, limit: PAGE, page_token }, signal).catch(unlessUnreadable);
      const joinsAnother = page?.commits.some(({ graph_commit_id }) => seen.has(graph_commit_id));
      yield* unseen(page?.commits ?? []);
      page_token = joinsAnother === true ? undefined : page?.next_page_token;
    } while (page_token !== undefined);
  }
  for (let id of merged) {
    while (id !== null && !seen.has(id) && !signal.aborted) {
      const commit: CommitInfo | undefined = await api.commit(id).catch(unlessUnreadable);
      yield* unseen(commit === undefined ? [] : [commit]);
      id = commit?.parent_commit_id ?? null;
    }
  }
}
