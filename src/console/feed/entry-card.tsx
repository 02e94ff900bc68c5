import type { VNode } from "preact";
import { ChangeRow } from "../changes/change-row.js";
import { keyOf } from "../changes/change.js";
import { commitRange, filtered } from "../changes/ranges.js";
import { SchemaChanges } from "../changes/schema-changes.js";
import { BranchTag, CommitLink, Time } from "../parts/commit-labels.js";
import type { Filters } from "../parts/fields.js";
import { Name, Prose } from "../parts/stored-text.js";
import { linkTo } from "../shell/route.js";
import { useSession } from "../shell/session.js";
import { useSideLoad } from "../shell/use-side-load.js";
import type { Entry } from "./tail.js";

interface Props {
  readonly entry: Entry;
  /** The branch that is being read, which may have inherited the commit. */
  readonly branch: string;
  readonly filters: Filters;
}

/** One commit in a list of them: who made it and when, above its changes. */
export function EntryCard({ entry: { cause, steps, changes, more, problem }, branch, filters }: Props): VNode {
  const { api, route } = useSession();
  const id = cause.graph_commit_id;
  const range = filtered(commitRange(api, id), filters);
  // The feed has neither rules nor counts of dropped values. They are read where a commit may be about the schema.
  const isOfSchema = problem === undefined && (steps.length > 0 || changes.length === 0);
  const { ref, value: details } = useSideLoad(isOfSchema ? id : undefined, async (signal) => {
    const page = await commitRange(api, id)({ limit: 1 }, signal);
    const drops = steps.some(({ kind }) => kind === "drop_property");
    return { schema_rules: page.rules, dropped_values: drops ? (await page.summary({}, signal))?.dropped_values : [] };
  });
  return (
    <article class="card" ref={ref} aria-label={`Commit ${id}`}>
      <header class="facts" data-row tabIndex={-1}>
        <CommitLink id={id} opens />
        <BranchTag name={cause.authored_branch} />
        {cause.merged_parent_commit_id !== undefined && (
          <span>
            merges <CommitLink id={cause.merged_parent_commit_id} />
          </span>
        )}
        {cause.actor_id !== undefined && (
          <span>
            by <Name text={cause.actor_id} />
          </span>
        )}
        {changes.length + steps.length === 0 && problem === undefined && <span>no row changed</span>}
        <span class="end">
          <Time at={cause.authored_at} />
        </span>
      </header>
      <SchemaChanges schema={steps} {...details} />
      <ol class="rows">
        {changes.map((change) => (
          <ChangeRow key={keyOf(change)} {...{ change, steps, range, branch }} />
        ))}
      </ol>
      {problem !== undefined && (
        <p class="more">
          <strong class="warn">This commit’s changes cannot be read:</strong> <Prose text={problem} />
        </p>
      )}
      {more && (
        <p class="more">
          These are the first {changes.length}.{" "}
          <a href={linkTo(route.graph, "commit", { ...filters, id })}>See all of this commit’s changes</a>
        </p>
      )}
    </article>
  );
}
