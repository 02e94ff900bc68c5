import type { VNode } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { MAIN } from "../../../feed/wire.js";
import { CommitPanel } from "../changes/commit-view.js";
import { BranchChoice, FIRST_PAGE, TextField } from "../parts/fields.js";
import { figure } from "../parts/figures.js";
import { Empty, Failure, Waiting } from "../parts/notices.js";
import { amend, amended, correct } from "../shell/route.js";
import { unlessForbidden, useSession } from "../shell/session.js";
import { useLoad } from "../shell/use-load.js";
import { CommitRow } from "./commit-row.js";
import { Newer } from "./newer.js";
import { PAGE, Walk } from "./walk.js";

/** Each costs a request and a column. */
const MOST_BRANCHES = 16;
/** A place in the list belongs to its branch and its time. */
const TOP = { older: undefined, row: undefined };

export function HistoryView(): VNode {
  const { api, route, reload } = useSession();
  const [branch, time, focused] = ["branch", "at", "row"].map((name) => route.params.get(name) ?? undefined);
  const chosen = route.params.get("commit");
  const number = Math.max(0, Math.trunc(Number(route.params.get("older")) || 0));
  const turn = (by: number): void =>
    amend({ ...TOP, older: number + by > 0 ? `${number + by}` : undefined, ...(chosen === null && FIRST_PAGE) });
  const jump = (typed: string): void =>
    amend({ ...TOP, at: typed.trim() || undefined, commit: undefined, ...FIRST_PAGE });

  const showNewest = (): void => {
    correct({ ...TOP, ...(chosen === null && FIRST_PAGE) });
    reload();
  };

  const branchNames = async (): Promise<string[]> => {
    const all = branch === undefined ? ((await api.branches().catch(unlessForbidden))?.branches ?? []) : [];
    return [...new Set([branch ?? MAIN, ...all])];
  };
  const begun = useLoad(JSON.stringify([branch, time]), async (signal) => {
    const names = await branchNames();
    const walk = await Walk.from(api, names.slice(0, MOST_BRANCHES), time && timePoint(time));
    const drifted = focused === undefined ? number : await walk.pageOf(focused, number);
    if (drifted !== number && !signal.aborted) correct({ older: `${drifted}` });
    return { walk, branches: names.length };
  });
  const walk = begun.value?.walk;
  const read = useLoad(
    walk && JSON.stringify([branch, time, number]),
    async () => walk && { walk, ...(await walk.page(number)) },
  );
  const error = begun.error ?? read.error;
  const page = read.latest?.walk === walk ? read.latest : undefined;
  const rows = page?.rows ?? [];
  const width =
    1 + Math.max(0, ...rows.flatMap((row) => [row.column, ...row.arriving, ...row.passing, ...row.leaving]));
  const shown = chosen ?? focused ?? rows[0]?.commit.graph_commit_id;
  const list = useRef<HTMLOListElement>(null);
  useLayoutEffect(() => {
    const row = focused && list.current?.querySelector<HTMLElement>("[aria-current=true]");
    // The list may arrive while the viewer is typing.
    if (row && document.activeElement?.matches("input, select") !== true) row.focus();
  }, [page, chosen]);

  return (
    <div class={`history ${chosen === null ? "" : "chosen"}`}>
      <section class="stack commits" aria-label="Commits">
        <div class="bar">
          <h1>History</h1>
          <BranchChoice label="Branch" param="branch" none="all" resets={TOP} />
          <TextField label="Time" value={time ?? ""} placeholder="2026-01-31 or -24h" button="Jump" onSubmit={jump} />
          {time !== undefined && <button onClick={() => jump("")}>Newest</button>}
          {walk && time === undefined && (
            <Newer
              onShow={showNewest}
              isOutdated={async () => walk.isOutdated((await branchNames()).slice(0, MOST_BRANCHES))}
            />
          )}
        </div>
        {begun.value && begun.value.branches > MOST_BRANCHES && (
          <p class="muted">
            {MOST_BRANCHES} of {figure(begun.value.branches)} branches are drawn. Choose any other to see its history.
          </p>
        )}
        {error !== undefined && <Failure error={error} />}
        {!page && error === undefined && <Waiting>Reading the history…</Waiting>}
        {page && rows.length === 0 && (
          <Empty title="The history does not go back that far">
            <button onClick={() => jump("")}>Go to the newest commit</button>
          </Empty>
        )}
        {page && rows.length > 0 && (
          <div class="card" aria-busy={read.value === undefined}>
            <ol class="log" ref={list} key={rows[0]?.commit.graph_commit_id}>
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

/** A day, a minute or a second means its end, so that a commit is found by the time that the console shows for it. */
function timePoint(typed: string): string {
  const [, day, clock = ""] = /^(\d{4}-\d\d-\d\d)(?:[ T](\d\d:\d\d(?::\d\d)?))?(?: ?(?:UTC|Z))?$/i.exec(typed) ?? [];
  return day === undefined
    ? `at:${typed.replace(/^at:/, "")}`
    : `at:${day}T${clock}${"23:59:59.999999".slice(clock.length)}`;
}
