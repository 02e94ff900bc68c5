import type { VNode } from "preact";
import { useRef } from "preact/hooks";
import { MAIN } from "../../../feed/wire.js";
import { ChangePages } from "../changes/change-pages.js";
import { branchRange, type RangePage } from "../changes/ranges.js";
import { CommitLink, tableVersion } from "../parts/commit-labels.js";
import { BranchChoice } from "../parts/fields.js";
import { figure } from "../parts/figures.js";
import { Empty, Failure, Waiting } from "../parts/notices.js";
import { Name } from "../parts/stored-text.js";
import { linkTo } from "../shell/route.js";
import { useSession } from "../shell/session.js";
import { useLoad } from "../shell/use-load.js";
import { DryRun } from "./dry-run.js";
import { OpenProposals } from "./open-proposals.js";

const MOST_LISTED = 200;

export function ReviewView(): VNode {
  const { api, route } = useSession();
  const [source, target] = [route.params.get("source"), route.params.get("target") ?? MAIN];
  const { value: open, error } = useLoad(JSON.stringify([source, target]), () =>
    api.commits({ branch: target, listing: "unpublished" }),
  );
  if (open && tableVersion(open.head_commit_id) !== undefined) {
    return (
      <Empty title="A LanceDB table has no review">
        It is read-only here. You can <a href={linkTo(route.graph, "compare")}>compare</a> any two of its versions, tags
        or branches.
      </Empty>
    );
  }
  return (
    <div class="stack">
      <div class="bar">
        <h1>Review</h1>
        <BranchChoice label="Source" param="source" none="choose a branch" />
        <BranchChoice label="Target" param="target" />
      </div>
      {error !== undefined && <Failure error={error} />}
      {!open && error === undefined && <Waiting>Reading the branches…</Waiting>}
      {open && open.commits.length > 0 && <OpenProposals proposals={open.commits} target={target} />}
      {open && (source === null || source === target) && <Sources target={target} />}
      {open && source !== null && source !== target && (
        <Review key={JSON.stringify([source, target])} source={source} target={target} />
      )}
    </div>
  );
}

function Review({ source, target }: { source: string; target: string }): VNode {
  const { api } = useSession();
  // A filter reads the branch anew, so only the first head that was shown can have been seen in full.
  const reviewed = useRef<string | undefined>(undefined);
  const heading = (page: RangePage): VNode => {
    reviewed.current ??= page.to;
    return (
      <header>
        <h2>What the branch did</h2>
        <p class="facts">
          <span>
            From the merge base {page.from && <CommitLink id={page.from} />} to its head <CommitLink id={page.to} />
          </span>
        </p>
      </header>
    );
  };
  return (
    <div class="stack">
      <DryRun source={source} target={target} reviewed={() => reviewed.current} />
      <ChangePages range={branchRange(api, source, target)} branch={source} heading={heading} />
    </div>
  );
}

function Sources({ target }: { target: string }): VNode {
  const { route, branches } = useSession();
  const sources = branches?.filter((branch) => branch !== target);
  if (sources === undefined) return <Empty title="Name the branch to review" />;
  if (sources.length === 0) {
    return (
      <Empty title="There is no other branch">
        Make one with <code>graphfeed branch create</code>, write to it, and review it here.
      </Empty>
    );
  }
  return (
    <section class="card" aria-label="Branches">
      <h2>
        Branches to merge into <Name text={target} />
      </h2>
      <ul class="listing">
        {sources.slice(0, MOST_LISTED).map((source) => (
          <li>
            <a href={linkTo(route.graph, "review", { source, target })} data-row>
              {source}
            </a>
          </li>
        ))}
      </ul>
      {sources.length > MOST_LISTED && (
        <p class="more">{figure(sources.length - MOST_LISTED)} more can be chosen as the source above.</p>
      )}
    </section>
  );
}
