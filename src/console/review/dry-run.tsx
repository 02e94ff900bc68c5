import type { VNode } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { GraphfeedError, hasCode } from "../../../feed/errors.js";
import type { CommitInfo } from "../../../feed/wire.js";
import { SchemaChanges } from "../changes/schema-changes.js";
import { Counts } from "../changes/summary.js";
import { Failure, Waiting, WriteFailure } from "../parts/notices.js";
import { Name } from "../parts/stored-text.js";
import { go, linkTo } from "../shell/route.js";
import { useSession } from "../shell/session.js";
import { useLoad, useWrite } from "../shell/use-load.js";
import { Conflicts } from "./conflicts.js";
import { proposalOf } from "./open-proposals.js";
import { SinkPreviews } from "./sink-previews.js";

interface Props {
  readonly source: string;
  readonly target: string;
  /** The source's head whose changes the viewer was shown. */
  readonly reviewed: () => string | undefined;
}

/** What a merge would do, which writes nothing, and the button that makes a proposal of it. */
export function DryRun({ source, target, reviewed }: Props): VNode | null {
  const { api, route, reload } = useSession();
  const pair = { source, target, details: true, images_as_text: true };
  const sameProposal = async (): Promise<CommitInfo | undefined> => {
    const { commits } = await api.commits({ branch: target, listing: "unpublished" });
    return commits.length === 0
      ? undefined
      : proposalOf(commits, (await api.mergeBase({ source, target })).source_commit_id);
  };
  const tried = useLoad("dry run", async (signal) => ({
    ...(await api.merge({ ...pair, dry_run: true, summary: true }, signal)),
    proposed: await sameProposal(),
  }));
  const proposing = useWrite();
  const here = useRef(true);
  useLayoutEffect(() => () => void (here.current = false), []);
  const propose = async (): Promise<void> => {
    // Someone else may have proposed it since the review was opened.
    const commit = (await sameProposal()) ?? (await api.merge({ ...pair, as_commit: true })).commit;
    if (!here.current) return;
    const earlier = reviewed() === commit?.merged_parent_commit_id ? undefined : reviewed();
    if (commit === null) reload();
    else go(linkTo(route.graph, "proposal", { id: commit.graph_commit_id, source, target, reviewed: earlier }));
  };

  const error = tried.error ?? proposing.error;
  if (error instanceof GraphfeedError && error.details.merge_conflicts) {
    const { merge_conflicts: conflicts, merge_conflicts_total: total = conflicts.length } = error.details;
    return <Conflicts {...{ conflicts, total, source, target }} />;
  }
  // The diff below says that a branch is missing.
  if (hasCode(tried.error, "not_found")) return null;
  if (tried.error !== undefined)
    return <Failure error={error} words={hasCode(error, "conflict") ? ["This merge is refused"] : undefined} />;
  if (tried.value === undefined) return <Waiting>Trying the merge, without writing…</Waiting>;

  const { outcome, summary = [], proposed, schema, schema_rules, dropped_values } = tried.value;
  const receivesAny = summary.length > 0 || (schema ?? schema_rules) !== undefined;
  if (outcome === "already_up_to_date") {
    return (
      <section class="notice" aria-label="Dry run">
        <strong>Nothing to merge</strong>
        <p>
          <Name text={target} /> already has every commit of <Name text={source} />.
        </p>
      </section>
    );
  }
  return (
    <>
      <section class="notice good" aria-label="Dry run">
        <strong>Dry run: no conflicts</strong>
        <p>
          <Name text={target} />{" "}
          {outcome === "fast_forward" ? "has not changed since the merge base" : "has changes of its own, which stay"}.
          It would receive{receivesAny ? ":" : " no change to any row."}
        </p>
        <SchemaChanges {...{ schema, schema_rules, dropped_values }} />
        {summary.length > 0 && <Counts counts={summary} label="What the target would receive" />}
        {proposed ? (
          <div class="bar">
            <a class="button" href={linkTo(route.graph, "proposal", { id: proposed.graph_commit_id, source, target })}>
              Open the proposal
            </a>
            <span class="muted">This very merge has been proposed already.</span>
          </div>
        ) : (
          <div class="bar">
            <button class="primary" disabled={proposing.busy} onClick={() => proposing.run(propose)}>
              Propose the merge
            </button>
            <span class="muted">It moves no branch. You see the exact commit before you publish it.</span>
          </div>
        )}
      </section>
      <WriteFailure error={proposing.error} />
      <SinkPreviews source={source} target={target} />
    </>
  );
}
