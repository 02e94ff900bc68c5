import type { VNode } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { GraphfeedError, hasCode } from "../../../feed/errors.js";
import { Counts } from "../changes/summary.js";
import { Failure, Waiting, WriteFailure } from "../parts/notices.js";
import { Name } from "../parts/stored-text.js";
import { go, linkTo } from "../shell/route.js";
import { useSession } from "../shell/session.js";
import { useLoad, useWrite } from "../shell/use-load.js";
import { Conflicts } from "./conflicts.js";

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
  const tried = useLoad("dry run", (signal) => api.merge({ ...pair, dry_run: true, summary: true }, signal));
  const proposing = useWrite();
  const here = useRef(true);
  useLayoutEffect(() => () => void (here.current = false), []);
  const propose = async (): Promise<void> => {
    const { commit } = await api.merge({ ...pair, as_commit: true });
    if (!here.current) return;
    const earlier = reviewed() === commit?.merged_parent_commit_id ? undefined : reviewed();
    if (commit === null) reload();
    else go(linkTo(route.graph, "proposal", { id: commit.graph_commit_id, source, reviewed: earlier }));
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

  const { outcome, summary = [] } = tried.value;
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
          It would receive{summary.length === 0 ? " no change to any row." : ":"}
        </p>
        {summary.length > 0 && <Counts counts={summary} label="What the target would receive" />}
        <div class="bar">
          <button class="primary" disabled={proposing.busy} onClick={() => proposing.run(propose)}>
            Propose the merge
          </button>
          <span class="muted">It moves no branch. You see the exact commit before you publish it.</span>
        </div>
      </section>
      <WriteFailure error={proposing.error} />
    </>
  );
}
