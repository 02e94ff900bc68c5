import type { VNode } from "preact";
import { useMemo, useState } from "preact/hooks";
import { GraphfeedError } from "../../../feed/errors.js";
import { MAIN } from "../../../feed/wire.js";
import { pause } from "../../../feed/backoff.js";
import { ChangeRow } from "../changes/change-row.js";
import { keyOf } from "../changes/change.js";
import { commitRange } from "../changes/ranges.js";
import { SchemaSteps } from "../changes/summary.js";
import { BranchTag, CommitLink, Time } from "../parts/commit-labels.js";
import { BranchChoice, ClearFilters, FilterFields, type Filters, filtersIn, isFiltered } from "../parts/fields.js";
import { Empty, Failure, Waiting } from "../parts/notices.js";
import { Name } from "../parts/stored-text.js";
import { linkTo } from "../shell/route.js";
import { useSession } from "../shell/session.js";
import { isOutage, pauseAfter, useLoad, useWhileVisible } from "../shell/use-load.js";
import { type Entry, RECENT_COMMITS, Tail, withNewer } from "./tail.js";

/** A busy branch is drawn a few times a second, however often it commits. */
const BREATH_MS = 200;

export function FeedView(): VNode {
  const { api, route } = useSession();
  const branch = route.params.get("branch") ?? MAIN;
  const filters = filtersIn(route.params);
  const snapshot = useLoad(branch, () => api.snapshot(branch));
  return (
    <div class="feed">
      <div class="bar">
        <h1>Feed</h1>
        <BranchChoice label="Branch" param="branch" />
        <FilterFields types={snapshot.value?.datasets.map(({ type_name }) => type_name) ?? []} />
      </div>
      <LiveEntries key={JSON.stringify([branch, filters])} branch={branch} filters={filters} />
    </div>
  );
}

function LiveEntries({ branch, filters }: { branch: string; filters: Filters }): VNode {
  const { api, route } = useSession();
  const [tail] = useState(() => new Tail(api, { branch, ...filters }));
  const [entries, setEntries] = useState<readonly Entry[]>([]);
  const [{ caughtUp, error }, setState] = useState<{ caughtUp?: boolean; error?: unknown }>({});
  const [paused, setPaused] = useState(false);
  const stopped = error !== undefined && !isOutage(error);
  const filtered = isFiltered(filters);

  useWhileVisible(!paused && !stopped, async (signal) => {
    // It has rested, so it is not live until an answer says so.
    setState((before) => ({ ...before, caughtUp: false }));
    const hasLeft = (): boolean => signal.aborted;
    for (let [failures, waits] = [0, false]; !hasLeft();) {
      try {
        const next = await tail.next(waits, signal);
        const shown = next.entries.filter(({ changes, steps }) => !filtered || changes.length + steps.length > 0);
        if (shown.length > 0) setEntries((kept) => withNewer(kept, shown));
        setState({ caughtUp: next.caughtUp });
        [failures, waits] = [0, next.caughtUp];
        if (waits) await pause(BREATH_MS, signal);
      } catch (failure) {
        if (hasLeft()) return;
        setState({ error: failure });
        if (!isOutage(failure)) return;
        waits = false;
        await pauseAfter(++failures, signal);
      }
    }
  });

  const skip = (): void => {
    tail.skipToHead();
    // What comes next does not follow these, and the list would hide the hole.
    setEntries([]);
    setState({});
  };
  const canSkip =
    error instanceof GraphfeedError && (error.rejectsCursor || ["change_feed_gap", "conflict"].includes(error.code));
  let [tone, state] = caughtUp === true ? ["good", "Live"] : ["", "Catching up"];
  if (error !== undefined) [tone, state] = stopped ? ["bad", "Stopped"] : ["warn", "Reconnecting"];
  if (paused) [tone, state] = ["", "Paused"];
  // Most renders are for the state alone, and the same elements are not compared again.
  const cards = useMemo(
    () => entries.map((entry) => <EntryCard key={entry.cause.graph_commit_id} entry={entry} filters={filters} />),
    [entries],
  );

  return (
    <>
      <div class="bar live">
        <span class={`state ${tone}`} role="status">
          {state}
        </span>
        <button aria-keyshortcuts="p" onClick={() => setPaused(!paused)}>
          {paused ? "Resume" : "Pause"}
        </button>
      </div>
      <div class="stack entries">
        {error !== undefined && (
          <Failure error={error}>
            {canSkip && <button onClick={skip}>Skip to the newest commit</button>}
            {filtered && <ClearFilters />}
          </Failure>
        )}
        {cards}
        {entries.length > 0 && (
          <p class="muted">
            Earlier commits are in the <a href={linkTo(route.graph, "history", { branch })}>history</a>.
          </p>
        )}
        {entries.length === 0 && error === undefined && caughtUp !== true && <Waiting>Reading the feed…</Waiting>}
        {entries.length === 0 && caughtUp === true && (
          <Empty title={filtered ? `Nothing in the last ${RECENT_COMMITS} commits matches` : "No changes yet"}>
            New commits appear here as they land. {filtered && <ClearFilters />}
          </Empty>
        )}
      </div>
    </>
  );
}

function EntryCard({ entry: { cause, steps, changes, more }, filters }: { entry: Entry; filters: Filters }): VNode {
  const { api, route } = useSession();
  const id = cause.graph_commit_id;
  return (
    <article class="card" aria-label={`Commit ${id}`}>
      <header class="facts" data-row tabIndex={-1}>
        <CommitLink id={id} opens />
        <BranchTag name={cause.authored_branch} />
        {cause.merged_parent_commit_id !== undefined && (
          <span>
            merges <CommitLink id={cause.merged_parent_commit_id} />
          </span>
        )}
        {cause.actor_id !== undefined && (
          <span>
            by <Name text={cause.actor_id} />
          </span>
        )}
        {changes.length + steps.length === 0 && <span>no row changed</span>}
        <span class="end">
          <Time at={cause.authored_at} />
        </span>
      </header>
      <SchemaSteps steps={steps} />
      <ol class="rows">
        {changes.map((change) => (
          <ChangeRow key={keyOf(change)} change={change} steps={steps} range={commitRange(api, id)} />
        ))}
      </ol>
      {more && (
        <p class="more">
          These are the first {changes.length}.{" "}
          <a href={linkTo(route.graph, "commit", { id, ...filters })}>See all of this commit’s changes</a>
        </p>
      )}
    </article>
  );
}
