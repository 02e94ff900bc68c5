import type { VNode } from "preact";
import type { CommitInfo } from "../../../feed/wire.js";
import { mergedBranch } from "../changes/commit-info.js";
import { CommitLink, Time } from "../parts/commit-labels.js";
import { figure } from "../parts/figures.js";
import { Name } from "../parts/stored-text.js";
import { linkTo } from "../shell/route.js";
import { useSession } from "../shell/session.js";
import { useSideLoad } from "../shell/use-side-load.js";

const MOST_LISTED = 200;

/** The oldest proposal that merges this commit. They are listed newest first. */
export function proposalOf(proposals: readonly CommitInfo[], merged: string | null): CommitInfo | undefined {
  return merged === null ? undefined : proposals.findLast((one) => one.merged_parent_commit_id === merged);
}

export function OpenProposals({ proposals, target }: { proposals: readonly CommitInfo[]; target: string }): VNode {
  return (
    <section class="card" aria-label="Open proposals">
      <h2>
        Open proposals for <Name text={target} />
      </h2>
      <ul class="listing">
        {proposals.slice(0, MOST_LISTED).map((proposal) => (
          <Listed
            key={proposal.graph_commit_id}
            {...{ proposal, target }}
            first={proposalOf(proposals, proposal.merged_parent_commit_id) ?? proposal}
          />
        ))}
      </ul>
      {proposals.length > MOST_LISTED && (
        <p class="more">{figure(proposals.length - MOST_LISTED)} older ones are not listed.</p>
      )}
    </section>
  );
}

function Listed({ proposal, first, target }: { proposal: CommitInfo; first: CommitInfo; target: string }): VNode {
  const { api, route } = useSession();
  const merged = proposal.merged_parent_commit_id;
  const { ref, value: source } = useSideLoad(merged ?? undefined, () => mergedBranch(api, merged ?? "", null));
  return (
    <li class="facts" data-row tabIndex={-1}>
      <CommitLink id={proposal.graph_commit_id} view="proposal" params={{ source, target }} opens />
      {merged !== null && (
        <span ref={ref}>
          merges{" "}
          {source !== undefined && (
            <>
              <a href={linkTo(route.graph, "review", { source, target })}>
                <Name text={source} />
              </a>
              {" at "}
            </>
          )}
          <CommitLink id={merged} />
        </span>
      )}
      {proposal.actor_id !== null && (
        <span>
          by <Name text={proposal.actor_id} />
        </span>
      )}
      <Time at={proposal.created_at} />
      {first !== proposal && (
        <span class="warn">
          the same merge as <CommitLink id={first.graph_commit_id} view="proposal" params={{ source, target }} />
        </span>
      )}
    </li>
  );
}
