import type { VNode } from "preact";
import { type Dispatch, type StateUpdater, useMemo, useState } from "preact/hooks";
import { GraphfeedError } from "../../../feed/errors.js";
import { MAIN } from "../../../feed/wire.js";
import { pause } from "../../../feed/backoff.js";
import { BranchChoice, ClearFilters, FilterFields, type Filters, filtersIn, isFiltered } from "../parts/fields.js";
import { counted } from "../parts/figures.js";
import { Empty, Failure, Waiting } from "../parts/notices.js";
import { linkTo } from "../shell/route.js";
import { useSession } from "../shell/session.js";
import { isOutage, pauseAfter, useLoad, useWhileVisible } from "../shell/use-load.js";
import { EntryCard } from "./entry-card.js";
import { type Kept, KEPT_ROWS, Tail, withNewer } from "./tail.js";

/** A busy branch is drawn a few times a second, however often it commits. */
const BREATH_MS = 200;
const NOTHING: Kept = { entries: [], leftOut: 0 };

/** It outlasts a change of the filters, which then apply to the commits up to `at`. */
interface Hold {
  readonly branch: string;
  readonly at: string | undefined;
}

interface Props {
  readonly branch: string;
  readonly filters: Filters;
  readonly hold: Hold | undefined;
  readonly onHold: Dispatch<StateUpdater<Hold | undefined>>;
}

export function FeedView(): VNode {
  const { api, route } = useSession();
  const branch = route.params.get("branch") ?? MAIN;
  const filters = filtersIn(route.params);
  const snapshot = useLoad(branch, () => api.snapshot(branch));
  const [hold, onHold] = useState<Hold>();
  return (
    <div class="feed">
      <div class="bar">
        <h1>Feed</h1>
        <BranchChoice label="Branch" param="branch" />
        <FilterFields types={snapshot.value?.datasets.map(({ type_name }) => type_name) ?? []} />
      </div>
      <LiveEntries key={JSON.stringify([branch, filters])} {...{ branch, filters, hold, onHold }} />
    </div>
  );
}

function LiveEntries({ branch, filters, hold, onHold }: Props): VNode {
  const { api, route, answering } = useSession();
  const [tail] = useState(() => new Tail(api, { branch, ...filters }, hold?.branch === branch ? hold.at : undefined));
  const [{ entries, leftOut }, setKept] = useState(NOTHING);
  const [{ caughtUp, error }, setState] = useState<{ caughtUp?: boolean; error?: unknown }>({});
  const paused = hold !== undefined;
  // One that begins paused still has to read the commits up to the pause.
  const [filling, setFilling] = useState(paused);
  const stopped = error !== undefined && !isOutage(error);
  const filtered = isFiltered(filters);

  useWhileVisible((!paused || filling) && !stopped, async (signal) => {
    // It has rested, so it is not live until an answer says so.
    setState((before) => ({ ...before, caughtUp: false }));
    const hasLeft = (): boolean => signal.aborted;
    for (let [failures, waits] = [0, false]; !hasLeft();) {
      try {
        const next = await tail.next(waits, signal);
        const shown = next.entries.filter(
          ({ changes, steps, problem }) => problem ?? (!filtered || changes.length + steps.length > 0),
        );
        if (shown.length > 0) setKept((kept) => withNewer(kept, shown));
        setState({ caughtUp: next.caughtUp });
        if (next.caughtUp && filling) {
          setFilling(false);
          onHold((held) => held && { branch, at: tail.at ?? undefined });
        }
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
    setKept(NOTHING);
    setState({});
  };
  const canSkip =
    error instanceof GraphfeedError && (error.rejectsCursor || ["change_feed_gap", "conflict"].includes(error.code));
  let [tone, state] = caughtUp === true ? ["good", "Live"] : ["", "Catching up"];
  if (error !== undefined) [tone, state] = stopped ? ["bad", "Stopped"] : ["warn", "Reconnecting"];
  if (paused) [tone, state] = ["", "Paused"];
  if (!answering) [tone, state] = ["warn", "Not answering"];
  // Most renders are for the state alone, and the same elements are not compared again.
  const cards = useMemo(
    () => entries.map((entry) => <EntryCard key={entry.cause.graph_commit_id} {...{ entry, branch, filters }} />),
    [entries],
  );
  const history = <a href={linkTo(route.graph, "history", { branch })}>history</a>;
  let nothing = tail.hasEarlier ? "No recent commit can be shown" : "No changes yet";
  if (filtered) nothing = "No recent commit matches";

  return (
    <>
      <div class="bar live">
        <span class={`state ${tone}`} role="status">
          {state}
        </span>
        <button aria-keyshortcuts="p" onClick={() => onHold(paused ? undefined : { branch, at: tail.at ?? undefined })}>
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
        {leftOut > 0 && (
          <p class="muted left-out">
            This page keeps the newest {KEPT_ROWS} rows, so it has left out {counted(leftOut, "older commit")}. The{" "}
            {history} has every one.
          </p>
        )}
        {tail.hasSkipped && <p class="warn">Some commits could not be read, and were skipped. See the {history}.</p>}
        {cards}
        {entries.length === 0 && error === undefined && caughtUp !== true && <Waiting>Reading the feed…</Waiting>}
        {entries.length === 0 && caughtUp === true && (
          <Empty title={nothing}>New commits appear here as they land. {filtered && <ClearFilters />}</Empty>
        )}
        {tail.hasEarlier && <p class="muted">Earlier commits are in the {history}.</p>}
      </div>
    </>
  );
}
