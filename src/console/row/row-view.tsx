/** One row's history, newest first. It is sought by id alone, so that it goes on through a rename of its type. */
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { hasCode, messageOf } from "../../../feed/errors.js";
import { causeOfInfo, type CommitInfo, MAIN } from "../../../feed/wire.js";
import type { RemoteGraph } from "../../client/remote-graph.js";
import { commitRange } from "../changes/ranges.js";
import { EntryCard } from "../feed/entry-card.js";
import type { Entry } from "../feed/tail.js";
import { BranchChoice, NO_FILTERS, TextField } from "../parts/fields.js";
import { counted } from "../parts/figures.js";
import { Empty, Failure, Waiting } from "../parts/notices.js";
import { Name } from "../parts/stored-text.js";
import { amend, amended } from "../shell/route.js";
import { useSession } from "../shell/session.js";
import { useLoad } from "../shell/use-load.js";

const PAGE = 20;

interface Row {
  readonly branch: string;
  readonly id: string;
  /** The id of its type. Without it, rows of every type that have this id are shown. */
  readonly typeId: string | null;
}

export function RowView(): VNode {
  const { route } = useSession();
  const [round, setRound] = useState(0);
  const [id, typeId] = [route.params.get("id"), route.params.get("of")];
  const branch = route.params.get("branch") ?? MAIN;
  const find = (typed: string): void => {
    if (typed === id) setRound(round + 1);
    else amend({ id: typed || undefined, of: undefined });
  };
  return (
    <div class="stack">
      <div class="bar">
        <h1>Row</h1>
        <TextField label="Id" value={id ?? ""} placeholder="the row’s key" button="Find" onSubmit={find} />
        <BranchChoice label="Branch" param="branch" />
      </div>
      {id === null ? (
        <Empty title="Name a row">
          Click the id in any change, or type it here. It is the row’s key, such as 42. For a key of several columns, it
          is a JSON list such as ["a","1"].
        </Empty>
      ) : (
        <ol class="timeline" aria-label="History of the row">
          <TimelinePage key={JSON.stringify([branch, id, typeId, round])} row={{ branch, id, typeId }} />
        </ol>
      )}
      {typeId !== null && (
        <p class="muted">
          Only one type is shown. <a href={amended(route, { of: undefined })}>Show every row with this id</a>
        </p>
      )}
    </div>
  );
}

/** It ends with the next page, once that is asked for. */
function TimelinePage({ row, token }: { row: Row; token?: string }): VNode {
  const { api } = useSession();
  const [goesOn, setGoesOn] = useState(false);
  const { value, error } = useLoad("page", async (signal) => {
    const page = await api.commits({ branch: row.branch, id: [row.id], limit: PAGE, page_token: token }, signal);
    const entries = await Promise.all(page.commits.map((commit) => entryOf(api, commit, row, signal)));
    return { ...page, entries: entries.filter(({ changes, problem }) => problem ?? changes.length > 0) };
  });
  if (value === undefined)
    return <li>{error === undefined ? <Waiting>Searching the history…</Waiting> : <Failure error={error} />}</li>;

  const { entries, next_page_token: next, unreadable_commits: unreadable = 0 } = value;
  return (
    <>
      {entries.map((entry) => (
        <li class={`moment ${entry.changes[0]?.op ?? ""}`} key={entry.cause.graph_commit_id}>
          <EntryCard entry={entry} branch={row.branch} filters={NO_FILTERS} />
        </li>
      ))}
      {entries.length === 0 && token === undefined && next === undefined && (
        <li>
          <Empty title="No change to this row was found">
            No commit of <Name text={row.branch} /> that can be read has changed a row with the id{" "}
            <Name text={row.id} />. Changes on other branches are not searched.
          </Empty>
        </li>
      )}
      {unreadable > 0 && (
        <li class="muted">
          {counted(unreadable, "commit")} could not be checked, because of a cleanup, or a key that was changed,
          repeated or null.
        </li>
      )}
      {next !== undefined && goesOn && <TimelinePage row={row} token={next} />}
      {next !== undefined && !goesOn && (
        <li>
          <button onClick={() => setGoesOn(true)}>Show older changes</button>
        </li>
      )}
    </>
  );
}

async function entryOf(api: RemoteGraph, commit: CommitInfo, row: Row, signal: AbortSignal): Promise<Entry> {
  const entry = { cause: causeOfInfo(commit), more: false };
  try {
    const { steps, changes } = await commitRange(api, commit.graph_commit_id)({ id: [row.id] }, signal);
    return { ...entry, steps, changes: changes.filter(({ typeId }) => row.typeId === null || typeId === row.typeId) };
  } catch (error) {
    // A cleanup may have come since the list was made, and a policy may hide the branch that the commit was made on.
    if (!hasCode(error, "change_feed_gap") && !hasCode(error, "not_found")) throw error;
    return { ...entry, steps: [], changes: [], problem: messageOf(error) };
  }
}
