import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { MAIN } from "../../../feed/wire.js";
import { CommitPanel } from "../changes/commit-view.js";
import { BranchTag, shortId, Time } from "../parts/commit-labels.js";
import { BranchChoice, FIRST_PAGE } from "../parts/fields.js";
import { figure } from "../parts/figures.js";
import { Failure, Waiting } from "../parts/notices.js";
import { Name } from "../parts/stored-text.js";
import { amended } from "../shell/route.js";
import { unlessForbidden, useSession } from "../shell/session.js";
import { useLoad } from "../shell/use-load.js";
import { Newer } from "./newer.js";
import { type HistoryRow, PAGE, Walk } from "./walk.js";

/** Each costs a request and a column. */
const MOST_BRANCHES = 16;
const [LANE, HEIGHT] = [14, 32];
/** Many columns move closer together, to leave room for the words. */
const [ROOM, NARROWEST_LANE] = [100, 5];
const COLOURS = 6;

export function HistoryView(): VNode {
  const branch = useSession().route.params.get("branch") ?? undefined;
  const [paging, setPaging] = useState({ branch, number: 0 });
  const number = paging.branch === branch ? paging.number : 0;
  const turn = (by: number): void => setPaging({ branch, number: number + by });
  const { api, route } = useSession();

  const branchNames = async (): Promise<string[]> => {
    const all = branch === undefined ? ((await api.branches().catch(unlessForbidden))?.branches ?? []) : [];
    return [...new Set([branch ?? MAIN, ...all])];
  };
  const begun = useLoad(branch ?? "", async () => {
    const names = await branchNames();
    return { walk: await Walk.from(api, names.slice(0, MOST_BRANCHES)), branches: names.length };
  });
  const walk = begun.value?.walk;
  const read = useLoad(
    walk && JSON.stringify([branch, number]),
    async () => walk && { walk, ...(await walk.page(number)) },
  );
  const error = begun.error ?? read.error;
  const page = read.latest?.walk === walk ? read.latest : undefined;
  const rows = page?.rows ?? [];
  const width =
    1 + Math.max(0, ...rows.flatMap((row) => [row.column, ...row.arriving, ...row.passing, ...row.leaving]));
  const chosen = route.params.get("commit");
  const shown = chosen ?? rows[0]?.commit.graph_commit_id;

  return (
    <div class={`history ${chosen === null ? "" : "chosen"}`}>
      <section class="stack commits" aria-label="Commits">
        <div class="bar">
          <h1>History</h1>
          <BranchChoice label="Branch" param="branch" none="all" />
          {walk && <Newer isOutdated={async () => walk.isOutdated((await branchNames()).slice(0, MOST_BRANCHES))} />}
        </div>
        {begun.value && begun.value.branches > MOST_BRANCHES && (
          <p class="muted">
            {MOST_BRANCHES} of {figure(begun.value.branches)} branches are drawn. Choose any other to see its history.
          </p>
        )}
        {error !== undefined && <Failure error={error} />}
        {!page && error === undefined && <Waiting>Reading the history…</Waiting>}
        {page && (
          <div class="card" aria-busy={read.value === undefined}>
            <ol class="log" key={rows[0]?.commit.graph_commit_id}>
              {rows.map((row) => (
                <CommitRow key={row.commit.graph_commit_id} row={row} width={width} shown={shown} />
              ))}
            </ol>
            {(number > 0 || page.hasOlder) && (
              <nav class="pager" aria-label="Pages of history">
                <span role="status">
                  {figure(number * PAGE + 1)}–{figure(number * PAGE + rows.length)}
                </span>
                <button aria-keyshortcuts="," aria-disabled={number === 0} onClick={() => number > 0 && turn(-1)}>
                  Newer
                </button>
                <button
                  aria-keyshortcuts="."
                  aria-disabled={!page.hasOlder}
                  onClick={() => read.value?.hasOlder === true && turn(1)}
                >
                  Older
                </button>
              </nav>
            )}
          </div>
        )}
      </section>
      <div class="stack pane">
        <a class="back" href={amended(route, { commit: undefined, ...FIRST_PAGE })}>
          ← History
        </a>
        {shown !== undefined && (
          <CommitPanel
            key={shown}
            id={shown}
            known={rows.find((row) => row.commit.graph_commit_id === shown)?.commit}
          />
        )}
      </div>
    </div>
  );
}

function CommitRow({ row, width, shown }: { row: HistoryRow; width: number; shown: string | undefined }): VNode {
  const { route } = useSession();
  const { commit, heads, merged, cut } = row;
  const id = commit.graph_commit_id;
  const branch = commit.graph_branch ?? MAIN;
  return (
    <li>
      <a href={amended(route, { commit: id, ...FIRST_PAGE })} aria-current={id === shown} data-row title={id}>
        <Lines row={row} width={width} />
        <span class="id">{shortId(id)}</span>
        <span class="what">
          {heads.map((name) => (
            <BranchTag name={name} />
          ))}
          {commit.merged_parent_commit_id !== null ? (
            <span>
              merge <Name text={merged ? (merged.graph_branch ?? MAIN) : shortId(commit.merged_parent_commit_id)} />
            </span>
          ) : (
            !heads.includes(branch) && (
              <span class="muted">{commit.parent_commit_id === null ? "first commit" : <Name text={branch} />}</span>
            )
          )}
          {cut && <span class="warn">parent not available</span>}
        </span>
        <span class="who">{commit.actor_id !== null && <Name text={commit.actor_id} />}</span>
        <Time at={commit.created_at} brief />
      </a>
    </li>
  );
}

function Lines({ row, width }: { row: HistoryRow; width: number }): VNode {
  const step = Math.min(LANE, Math.max(NARROWEST_LANE, Math.floor(ROOM / width)));
  const x = (column: number): number => 12 + column * step;
  const [here, middle] = [x(row.column), HEIGHT / 2];
  const line = (column: number, path: string): VNode => <path class={`lane-${column % COLOURS}`} d={path} />;
  const isMerge = row.commit.merged_parent_commit_id !== null;
  return (
    <svg width={x(width - 1) + 10} height={HEIGHT} aria-hidden="true">
      {row.passing.map((column) => line(column, `M${x(column)} 0V${HEIGHT}`))}
      {row.arriving.map((column) => line(column, `M${x(column)} 0Q${x(column)} ${middle} ${here} ${middle}`))}
      {row.leaving.map((column) => line(column, `M${here} ${middle}Q${x(column)} ${middle} ${x(column)} ${HEIGHT}`))}
      <circle
        class={`lane-${row.column % COLOURS} ${isMerge ? "merge" : ""}`}
        cx={here}
        cy={middle}
        r={isMerge ? 4 : 3}
      />
    </svg>
  );
}
