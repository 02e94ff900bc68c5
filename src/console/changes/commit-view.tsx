import type { VNode } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";
import { hasCode } from "../../../feed/errors.js";
import { type CommitInfo, MAIN } from "../../../feed/wire.js";
import type { GraphApi } from "../../client/api.js";
import { BranchTag, CommitLink, tableVersion, Time } from "../parts/commit-labels.js";
import { Empty, Failure, Waiting, type Words } from "../parts/notices.js";
import { Name } from "../parts/stored-text.js";
import { Proposal } from "../review/proposal.js";
import { linkTo } from "../shell/route.js";
import { useSession } from "../shell/session.js";
import { useLoad } from "../shell/use-load.js";
import { ChangePages } from "./change-pages.js";
import { IMAGES } from "./change.js";
import { commitRange } from "./ranges.js";

const MISSING: Words = [
  "There is no such commit",
  "If it was a proposal, it has been dropped, or it expired when its branch moved.",
];

export function CommitView(): VNode {
  const id = useSession().route.params.get("id") ?? "";
  return <CommitPanel key={id} id={id} />;
}

/** Another commit needs another `key`. */
export function CommitPanel({ id, known }: { id: string; known?: CommitInfo | undefined }): VNode {
  const { api, route } = useSession();
  const { value, error } = useLoad(id, async () => known ?? commitInfo(api, id));
  const [landed, setLanded] = useState<CommitInfo>();
  useLayoutEffect(() => scrollTo(0, 0), []);
  const commit = landed ?? value ?? known;
  if (commit === undefined) {
    if (error === undefined) return <Waiting>Reading the commit…</Waiting>;

    return (
      <Failure error={error} words={hasCode(error, "not_found") ? MISSING : undefined}>
        <a class="button" href={linkTo(route.graph, "history")}>
          Go to the history
        </a>
      </Failure>
    );
  }
  const { graph_commit_id, parent_commit_id: parent, merged_parent_commit_id: merged, actor_id } = commit;
  const branch = commit.graph_branch ?? MAIN;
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
          {merged !== null && (
            <span>
              merges <CommitLink id={merged} />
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
          missing={MISSING}
          heading={() => value?.kind === "unpublished" && <Proposal commit={commit} onLanded={setLanded} />}
        />
      )}
    </article>
  );
}

/** A policy may let a token read a branch's changes but not look commits up. Their cause says nearly as much. */
async function commitInfo(api: GraphApi, id: string): Promise<CommitInfo> {
  try {
    return await api.commit(id);
  } catch (error) {
    if (!hasCode(error, "forbidden")) throw error;
  }
  const { cause } = await api.commitChanges(id, { ...IMAGES, limit: 1 });
  const { commits } = await api.commits({ branch: cause.authored_branch, listing: "unpublished" });
  return (
    commits.find((proposal) => proposal.graph_commit_id === cause.graph_commit_id) ?? {
      graph_commit_id: cause.graph_commit_id,
      graph_branch: cause.authored_branch,
      graph_manifest_version: 0,
      parent_commit_id: cause.parent_commit_id ?? null,
      merged_parent_commit_id: cause.merged_parent_commit_id ?? null,
      actor_id: cause.actor_id ?? null,
      created_at: cause.authored_at,
      kind: "published",
      published: true,
    }
  );
}
