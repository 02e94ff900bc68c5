/** Publishes or drops the very commit that is on the screen. Its id and its target come from the server, never the link. */
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { hasCode } from "../../../feed/errors.js";
import { type CommitInfo, MAIN } from "../../../feed/wire.js";
import { filtersIn, isFiltered } from "../parts/fields.js";
import { Failure, WriteFailure } from "../parts/notices.js";
import { Name } from "../parts/stored-text.js";
import { linkTo } from "../shell/route.js";
import { useSession } from "../shell/session.js";
import { useWrite } from "../shell/use-load.js";

export function Proposal({ commit, onLanded }: { commit: CommitInfo; onLanded: (commit: CommitInfo) => void }): VNode {
  const { api, route } = useSession();
  const { busy, error, run } = useWrite();
  const [dropped, setDropped] = useState(false);
  const [id, target] = [commit.graph_commit_id, commit.graph_branch ?? MAIN];
  const [reviewed, merged] = [route.params.get("reviewed"), commit.merged_parent_commit_id];
  // The second half of a double click on "Propose" can land on either button, before anything has been seen.
  const onFirstClick = (work: () => Promise<void>) => (event: MouseEvent) => event.detail < 2 && run(work);
  const again = (
    <a class="button" href={linkTo(route.graph, "review", { source: route.params.get("source") ?? undefined, target })}>
      Review again
    </a>
  );

  if (commit.published) {
    return (
      <div class="notice good" role="status">
        <strong>Published</strong>
        <p>
          This commit, with exactly these changes, is now on <Name text={target} />.{" "}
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
        <div class="bar">{again}</div>
      </div>
    );
  }
  if (hasCode(error, "precondition_failed") || hasCode(error, "not_found")) {
    const title = hasCode(error, "not_found") ? "This proposal is gone" : `Not published: ${target} has moved`;
    return (
      <Failure error={error} words={[title, "Nothing landed. Review the branch as it is now, and propose again."]}>
        {again}
      </Failure>
    );
  }

  const publish = async (): Promise<void> => onLanded(await api.publishCommit(id));
  const drop = async (): Promise<void> => {
    await api.dropCommit(id);
    setDropped(true);
  };
  return (
    <>
      <section class="notice info" aria-label="Proposal">
        <strong>Not published yet</strong>
        <p>
          Publishing lands this very commit on <Name text={target} />, with the changes below. It is refused if{" "}
          <Name text={target} /> has moved by then.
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
