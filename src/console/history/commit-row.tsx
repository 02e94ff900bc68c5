/** One commit in the history: its lines, what it changed, and where, when and by whom it was made. */
import type { VNode } from "preact";
import { Brief } from "../changes/brief.js";
import { branchOf, BranchTag, Time, useShortId } from "../parts/commit-labels.js";
import { FIRST_PAGE } from "../parts/fields.js";
import { Name } from "../parts/stored-text.js";
import { amended, correct } from "../shell/route.js";
import { useSession } from "../shell/session.js";
import type { HistoryRow } from "./walk.js";

const [LANE, HEIGHT] = [14, 48];
/** Many columns move closer together, to leave room for the words. */
const [ROOM, NARROWEST_LANE] = [100, 5];
const COLOURS = 6;

export function CommitRow({ row, width, shown }: { row: HistoryRow; width: number; shown: string | undefined }): VNode {
  const { api, route } = useSession();
  const shortId = useShortId();
  const { commit, heads, merged, cut, lacksParent } = row;
  const [id, branch] = [commit.graph_commit_id, branchOf(commit)];
  const link = amended(route, { commit: id, row: id, ...FIRST_PAGE });
  // The address that is being left gets the row too, so that going back to the bare list returns to it.
  const remember = (): void => {
    if (!route.params.has("commit")) correct({ row: id });
  };
  return (
    <li>
      <a href={link} onClick={remember} aria-current={id === shown} data-row title={id}>
        <Lines row={row} width={width} />
        <span class="lines">
          <span>
            <Brief {...{ api, commit, lacksParent }} />
            <Time at={commit.published_at ?? commit.created_at} brief />
          </span>
          <span>
            <span class="id">{shortId(id)}</span>
            <span class="what">
              {heads.map((name) => (
                <BranchTag name={name} />
              ))}
              {commit.merged_parent_commit_id !== null ? (
                <span>
                  merge <Name text={merged ? branchOf(merged) : shortId(commit.merged_parent_commit_id)} />
                </span>
              ) : (
                !heads.includes(branch) && <Name text={branch} />
              )}
              {cut && <span class="warn">parent not available</span>}
            </span>
            <span class="who">{commit.actor_id !== null && <Name text={commit.actor_id} />}</span>
          </span>
        </span>
      </a>
    </li>
  );
}

function Lines({ row, width }: { row: HistoryRow; width: number }): VNode {
  const step = Math.min(LANE, Math.max(NARROWEST_LANE, Math.floor(ROOM / width)));
  const x = (column: number): number => 12 + column * step;
  const [here, middle] = [x(row.column), HEIGHT / 2];
  const line = (column: number, path: string): VNode => <path class={`lane-${column % COLOURS}`} d={path} />;
  const isMerge = row.commit.merged_parent_commit_id !== null;
  return (
    <svg width={x(width - 1) + 10} height={HEIGHT} aria-hidden="true">
      {row.passing.map((column) => line(column, `M${x(column)} 0V${HEIGHT}`))}
      {row.arriving.map((column) => line(column, `M${x(column)} 0Q${x(column)} ${middle} ${here} ${middle}`))}
      {row.leaving.map((column) => line(column, `M${here} ${middle}Q${x(column)} ${middle} ${x(column)} ${HEIGHT}`))}
      <circle
        class={`lane-${row.column % COLOURS} ${isMerge ? "merge" : ""}`}
        cx={here}
        cy={middle}
        r={isMerge ? 4 : 3}
      />
    </svg>
  );
}
