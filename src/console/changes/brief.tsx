/** What a commit changed, in one line. It reads one small page, so a large commit is not counted to its end. */
import type { ComponentChildren, VNode } from "preact";
import { hasCode, messageOf } from "../../../feed/errors.js";
import type { CommitInfo } from "../../../feed/wire.js";
import type { RemoteGraph } from "../../client/remote-graph.js";
import { tableVersion } from "../parts/commit-labels.js";
import { plainName } from "../parts/stored-text.js";
import { isOutage } from "../shell/use-load.js";
import { useSideLoad } from "../shell/use-side-load.js";
import { SIGNS } from "./change-row.js";
import { commitRange, type RangePage } from "./ranges.js";

const COUNTED = 50;

interface Props {
  readonly api: RemoteGraph;
  readonly commit: CommitInfo;
  /** A cleanup has removed its parent's rows. */
  readonly lacksParent?: boolean;
}

export function Brief({ api, commit, lacksParent }: Props): VNode {
  const id = commit.graph_commit_id;
  let known: string | undefined;
  if (commit.parent_commit_id === null && tableVersion(id) === undefined) known = "first commit";
  // Asking would be answered with a gap, and operators are alerted of those.
  else if (commit.reclaimed ?? lacksParent) known = "cleaned up";
  const { ref, value, error } = useSideLoad(known === undefined ? id : undefined, (signal) =>
    commitRange(api, id)({ limit: COUNTED }, signal),
  );
  const failed = error !== undefined && !isOutage(error);
  if (failed) known = hasCode(error, "change_feed_gap") ? "cleaned up" : "cannot be read";
  return (
    <span class="brief" ref={ref} title={failed ? messageOf(error) : undefined}>
      {value === undefined ? <span class="muted">{known ?? "…"}</span> : wordsFor(value)}
    </span>
  );
}

function wordsFor({ changes, steps, rules, next }: RangePage): ComponentChildren {
  const parts: ComponentChildren[] = steps.length + rules.length > 0 ? ["schema change"] : [];
  const types = Map.groupBy(changes, ({ typeName }) => plainName(typeName));
  const [only] = changes;
  if (next !== undefined) {
    parts.push(`more than ${changes.length} changes, first in ${[...types.keys()].join(", ")}`);
  } else if (only !== undefined && changes.length === 1) {
    const properties = only.changed?.length ? `: ${only.changed.map(plainName).join(", ")}` : "";
    parts.push([sign(only.op, ""), ` ${plainName(only.typeName)} `, <bdi>{plainName(only.id)}</bdi>, properties]);
  } else {
    for (const [name, ofType] of types) {
      const counts = Object.keys(SIGNS).map((op) => [op, ofType.filter((change) => change.op === op).length] as const);
      parts.push([name, counts.map(([op, count]) => count > 0 && [" ", sign(op, `${count}`)])]);
    }
  }
  return parts.length === 0 ? <span class="muted">no change</span> : parts.map((part, at) => [at > 0 && ", ", part]);
}

function sign(op: string, count: string): VNode {
  return (
    <span class={op} title={op}>
      {SIGNS[op]}
      {count}
    </span>
  );
}
