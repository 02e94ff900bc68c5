import type { VNode } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";
import { hasCode } from "../../../feed/errors.js";
import { type CommitInfo, MAIN } from "../../../feed/wire.js";
import { branchOf, BranchTag, CommitLink, tableVersion, Time } from "../parts/commit-labels.js";
import { Empty, Failure, Waiting, type Words } from "../parts/notices.js";
import { Name } from "../parts/stored-text.js";
import { Proposal, ReviewAgain } from "../review/proposal.js";
import { linkTo } from "../shell/route.js";
import { useSession } from "../shell/session.js";
import { useLoad } from "../shell/use-load.js";
import { ChangePages } from "./change-pages.js";
import { commitInfo, mergedBranch } from "./commit-info.js";
import { commitRange } from "./ranges.js";
import { useFullIds } from "./short-ids.js";

const MISSING: Words = [
  "There is no such commit",
  "If it was a proposal, it has been dropped, or it expired when its branch moved.",
];

export function CommitView(): VNode {
  const id = useSession().route.params.get("id") ?? "";
  const { value: isFull, error } = useFullIds("id");
  if (isFull !== true)
    return error === undefined ? <Waiting>Looking for the commit…</Waiting> : <Failure error={error} />;
  return <CommitPanel key={id} id={id} />;
}

/** Another commit needs another `key`. */
export function CommitPanel({ id, known }: { id: string; known?: CommitInfo | undefined }): VNode {
  const { api, route } = useSession();
  const { value, error } = useLoad(id, async () => known ?? commitInfo(api, id));
  const [landed, setLanded] = useState<CommitInfo>();
  useLayoutEffect(() => scrollTo(0, 0), []);
  const commit = landed ?? value ?? known;
  const merged = commit?.merged_parent_commit_id ?? undefined;
  const source = useLoad(merged, () => mergedBranch(api, merged ?? "", route.params.get("source"))).value;
  if (commit === undefined) {
    if (error === undefined) return <Waiting>Reading the commit…</Waiting>;

    return (
      <Failure error={error} words={hasCode(error, "not_found") ? MISSING : undefined}>
        {route.view === "proposal" && <ReviewAgain />}
        <a class="button" href={linkTo(route.graph, "history")}>
          Go to the history
        </a>
      </Failure>
    );
  }
  const { graph_commit_id, parent_commit_id: parent, actor_id } = commit;
  const branch = branchOf(commit);
  const noun = { published: merged ? "Merge" : "Commit", unpublished: "Proposal", unattached: "Snapshot" }[commit.kind];
  return (
    <article class="stack">
      <header>
        <h1>
          {noun} <span class="id">{graph_commit_id}</span>
        </h1>
        <p class="facts">
          <BranchTag name={branch} />
          {actor_id !== null && (
            <span>
              by <Name text={actor_id} />
            </span>
          )}
          <Time at={commit.created_at} />
          {parent !== null && (
            <span>
              parent <CommitLink id={parent} />
            </span>
          )}
          {merged !== undefined && (
            <span>
              merges {source !== undefined && [<Name text={source} />, " at "]}
              <CommitLink id={merged} />
            </span>
          )}
          <a href={linkTo(route.graph, "compare", { from: graph_commit_id, to: MAIN })}>Compare from here</a>
        </p>
      </header>
      {parent === null && tableVersion(graph_commit_id) === undefined ? (
        <Empty title="This is the first commit">It made the graph and its schema, and holds no rows.</Empty>
      ) : (
        <ChangePages
          range={commitRange(api, graph_commit_id)}
          branch={commit.published ? branch : (source ?? branch)}
          missing={MISSING}
          heading={() =>
            value?.kind === "unpublished" && <Proposal commit={commit} source={source} onLanded={setLanded} />
          }
        />
      )}
    </article>
  );
}
