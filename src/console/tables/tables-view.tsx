/** The tables of the LanceDB database that the present one belongs to, each with its last change. */
import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import { messageOf } from "../../../feed/errors.js";
import { item } from "../../../feed/item.js";
import type { CommitInfo } from "../../../feed/wire.js";
import { splitId } from "../../client/protocol.js";
import type { RemoteGraph } from "../../client/remote-graph.js";
import { Brief } from "../changes/brief.js";
import { commitRange } from "../changes/ranges.js";
import { tableVersion, Time } from "../parts/commit-labels.js";
import { counted } from "../parts/figures.js";
import { Empty } from "../parts/notices.js";
import { Name, Prose } from "../parts/stored-text.js";
import { linkTo } from "../shell/route.js";
import { useSession } from "../shell/session.js";
import { useSideLoad } from "../shell/use-side-load.js";

const VERSIONS_BACK = 10;

export function TablesView(): VNode {
  const { route, sources } = useSession();
  const [database, table] = splitId(route.graph);
  if (table === undefined) {
    return (
      <Empty title="This source is not a whole database">
        Tables are listed for a source that has <code>tables</code> in its configuration.
      </Empty>
    );
  }
  const ids = sources.ids.filter((id) => splitId(id)[0] === database);
  return (
    <div class="stack">
      <div class="bar">
        <h1>Tables</h1>
        <span class="muted">
          {counted(ids.length, "table")} in <Name text={database} />
        </span>
      </div>
      <ul class="card tables" aria-label="Tables">
        {ids.map((id) => (
          <TableRow key={id} id={id} />
        ))}
      </ul>
    </div>
  );
}

function TableRow({ id }: { id: string }): VNode {
  const { connect } = useSession();
  const api = useMemo(() => connect(id), [id]);
  const { ref, value, error } = useSideLoad(id, async (signal) => {
    return { ...(await lastChange(api, signal)), rows: item((await api.snapshot()).datasets, 0).entity_count };
  });
  return (
    <li data-row tabIndex={-1}>
      <span ref={ref}>
        <a href={linkTo(id, "history")} data-opens>
          <Name text={splitId(id)[1] ?? id} />
        </a>
      </span>
      {value === undefined ? (
        <span class="muted unread">{error === undefined ? "…" : <Prose text={messageOf(error)} />}</span>
      ) : (
        <>
          <span class="muted">{counted(value.rows, "row")}</span>
          <a class="id" href={linkTo(id, "commit", { id: value.last.graph_commit_id })}>
            {tableVersion(value.last.graph_commit_id)}
          </a>
          <Time at={value.last.created_at} />
          <Brief api={api} commit={value.last} lacksParent={value.lacksParent} />
        </>
      )}
    </li>
  );
}

/** It passes over versions that change nothing, such as those of a compaction or of a new index. */
async function lastChange(api: RemoteGraph, signal: AbortSignal): Promise<{ last: CommitInfo; lacksParent: boolean }> {
  const { commits } = await api.commits({ limit: VERSIONS_BACK + 1 }, signal);
  for (const [at, last] of commits.slice(0, VERSIONS_BACK).entries()) {
    const lacksParent = last.parent_commit_id !== (commits[at + 1]?.graph_commit_id ?? null);
    // The version's own line says why it cannot be read.
    const page = lacksParent
      ? undefined
      : await commitRange(api, last.graph_commit_id)({ limit: 1 }, signal).catch(() => undefined);
    if (page === undefined || page.changes.length + page.steps.length > 0) return { last, lacksParent };
  }
  return { last: item(commits, 0), lacksParent: false };
}
