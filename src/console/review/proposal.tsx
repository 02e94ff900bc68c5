/** Publishes or drops the very commit that is on the screen. Its id and its target come from the server, never the link. */
import type { VNode } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";
import { hasCode } from "../../../feed/errors.js";
import type { CommitInfo } from "../../../feed/wire.js";
import { commitInfo } from "../changes/commit-info.js";
import { branchOf } from "../parts/commit-labels.js";
import { filtersIn, isFiltered } from "../parts/fields.js";
import { Failure, WriteFailure } from "../parts/notices.js";
import { Name } from "../parts/stored-text.js";
import { correct, linkTo } from "../shell/route.js";
import { useSession } from "../shell/session.js";
import { useWrite } from "../shell/use-load.js";

interface Props {
  readonly commit: CommitInfo;
  /** The branch of the commit that it merges. */
  readonly source: string | undefined;
  readonly onLanded: (commit: CommitInfo) => void;
}

export function Proposal({ commit, source, onLanded }: Props): VNode {
  const { api, route } = useSession();
  const { busy, error, run } = useWrite();
  const [dropped, setDropped] = useState(false);
  const [id, target] = [commit.graph_commit_id, branchOf(commit)];
  const [reviewed, merged] = [route.params.get("reviewed"), commit.merged_parent_commit_id];
  // Once the proposal has expired, only its link can tell which review it came from.
  useLayoutEffect(() => correct({ source: route.params.get("source") ?? source, target }), [source]);
  // The second half of a double click on "Propose" can land on either button, before anything has been seen.
  const onFirstClick = (work: () => Promise<void>) => (event: MouseEvent) =>
    event.detail < 2 && run(() => work().catch(unlessPublished));
  /** Someone else may have published it, or this viewer may have without getting the answer. */
  const unlessPublished = async (failure: unknown): Promise<void> => {
    const now = await commitInfo(api, id).catch(() => undefined);
    if (now?.published !== true) throw failure;
    onLanded(now);
  };

  if (commit.published) {
    return (
      <div class="notice good" role="status">
        <strong>Published</strong>
        <p>
          This commit, with exactly these changes, is now on <Name text={target} />, and can no longer be dropped.{" "}
          <a href={linkTo(route.graph, "history", { commit: id })}>See it in the history</a>
        </p>
      </div>
    );
  }
  if (dropped) {
    return (
      <div class="notice" role="status">
        <strong>Dropped</strong>
        <p>None of these changes landed, and no branch moved.</p>
        <div class="bar">
          <ReviewAgain />
        </div>
      </div>
    );
  }
  if (hasCode(error, "precondition_failed") || hasCode(error, "not_found")) {
    const title = hasCode(error, "not_found") ? "This proposal is gone" : `Not published: ${target} has moved`;
    return (
      <Failure error={error} words={[title, "Nothing landed. Review the branch as it is now, and propose again."]}>
        <ReviewAgain />
      </Failure>
    );
  }

  const publish = async (): Promise<void> => onLanded(await api.publishCommit(id));
  const drop = async (): Promise<void> => {
    await api.dropCommit(id);
    setDropped(true);
  };
  const isUncertain = hasCode(error, "outcome_unknown") || hasCode(error, "conflict");
  return (
    <>
      <section class="notice info" aria-label="Proposal">
        <strong>{isUncertain ? "The state of this proposal is not known" : "Not published yet"}</strong>
        <p>
          Publishing lands this very commit on <Name text={target} />, with the changes below. It is refused if{" "}
          <Name text={target} /> has moved by then.{" "}
          {source !== undefined && (
            <a href={linkTo(route.graph, "review", { source, target })}>
              Back to the review of <Name text={source} />
            </a>
          )}
        </p>
        {reviewed !== null && merged !== null && reviewed !== merged && (
          <p class="warn">
            The source moved after its review was opened, and its newer commits land too.{" "}
            <a href={linkTo(route.graph, "compare", { from: reviewed, to: merged })}>See what they changed</a>
          </p>
        )}
        {isFiltered(filtersIn(route.params)) && (
          <p class="warn">Filters are on. The changes that they hide land too.</p>
        )}
        <div class="bar">
          <button class="primary" disabled={busy} onClick={onFirstClick(publish)}>
            Publish to {target}
          </button>
          <button disabled={busy} onClick={onFirstClick(drop)}>
            Drop
          </button>
        </div>
      </section>
      <WriteFailure error={error} />
    </>
  );
}

/** It leads to the review that the address names, or else to the list of branches. */
export function ReviewAgain(): VNode {
  const { graph, params } = useSession().route;
  const [source, target] = [params.get("source") ?? undefined, params.get("target") ?? undefined];
  return (
    <a class="button" href={linkTo(graph, "review", { source, target })}>
      Review {source !== undefined && [<Name text={source} />, " "]}again
    </a>
  );
}
