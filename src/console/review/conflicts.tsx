import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { MergeConflict } from "../../../feed/errors.js";
import { counted, figure } from "../parts/figures.js";
import { type Branches, ConflictCard } from "./conflict-card.js";

const PAGE = 10;

export function Conflicts(props: Branches & { conflicts: readonly MergeConflict[]; total: number }): VNode {
  const { conflicts, total, source, target } = props;
  const [first, setFirst] = useState(0);
  const end = Math.min(first + PAGE, conflicts.length);
  return (
    <section class="stack" aria-label="Conflicts">
      <div class="notice bad">
        <strong>Dry run: {counted(total, "conflict")}</strong>
        <p>
          Nothing was written. Resolve each as it says below, then reload.
          {total > conflicts.length && ` The first ${figure(conflicts.length)} are listed.`}
        </p>
      </div>
      {conflicts.slice(first, end).map((conflict, at) => (
        <ConflictCard key={first + at} {...{ conflict, source, target }} />
      ))}
      <nav class="pager bare" aria-label="Pages of conflicts">
        <span>
          Marked values differ from the base.
          {conflicts.length > PAGE && ` Conflicts ${figure(first + 1)}–${figure(end)} of ${figure(conflicts.length)}.`}
        </span>
        {conflicts.length > PAGE && (
          <>
            <button aria-disabled={first === 0} onClick={() => setFirst(Math.max(0, first - PAGE))}>
              Previous
            </button>
            <button aria-disabled={end === conflicts.length} onClick={() => end < conflicts.length && setFirst(end)}>
              Next
            </button>
          </>
        )}
      </nav>
    </section>
  );
}
