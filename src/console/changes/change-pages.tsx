/** A range's changes, one page at a time. The counts take a pass over all of it, so they are asked for after the rows. */
import type { ComponentChildren, VNode } from "preact";
import { useRef, useState } from "preact/hooks";
import { hasCode, messageOf } from "../../../feed/errors.js";
import { ClearFilters, FilterFields, filtersIn, FIRST_PAGE, isFiltered } from "../parts/fields.js";
import { figure } from "../parts/figures.js";
import { Empty, Failure, Waiting, type Words } from "../parts/notices.js";
import { Prose } from "../parts/stored-text.js";
import { amend, type Params } from "../shell/route.js";
import { useSession } from "../shell/session.js";
import { useLoad } from "../shell/use-load.js";
import { ChangeRow } from "./change-row.js";
import { keyOf } from "./change.js";
import type { Range, RangePage } from "./ranges.js";
import { Counts, SchemaSteps, totalOf } from "./summary.js";

const PAGE = 50;

interface Props {
  /** Another range needs another `key`. */
  readonly range: Range;
  /** What stands above the changes once there are some to see. */
  readonly heading?: (page: RangePage) => ComponentChildren;
  /** What to say if the range is not found. */
  readonly missing?: Words | undefined;
}

export function ChangePages({ range, heading, missing }: Props): VNode {
  const { route } = useSession();
  const filters = filtersIn(route.params);
  const token = route.params.get("page") ?? undefined;
  // Only a first page has the schema steps, and no row can be drawn without them: they say which names belong together.
  const [knownSteps] = useState(() => new Map<string, RangePage["steps"]>());
  const { value, latest, error } = useLoad(JSON.stringify([filters, token]), async (signal) => {
    const read = await range({ ...filters, limit: PAGE, page_token: token }, signal);
    const scope = JSON.stringify([read.from, read.to, filters]);
    const steps =
      token === undefined
        ? read.steps
        : (knownSteps.get(scope) ?? (await read.pinned({ ...filters, limit: 1 }, signal)).steps);
    knownSteps.set(scope, steps);
    return { ...read, steps, skipped: token === undefined ? 0 : Number(route.params.get("skipped")) || 0 };
  });
  const page = error === undefined ? latest : undefined;
  const { from, to = "" } = latest ?? {};
  const summary = useLoad(from && `${from} ${to}`, async (signal) => latest?.counts(signal));
  const counts = summary.value;

  // Tokens lead only forward.
  const [previous] = useState(() => new Map<string, Params>());
  const top = useRef<HTMLElement>(null);
  const turn = (place: Params): void => {
    amend(place);
    if ((top.current?.getBoundingClientRect().top ?? 0) < 0) top.current?.scrollIntoView();
  };
  const forward = (): void => {
    if (value?.next === undefined) return;
    previous.set(value.next, token === undefined ? FIRST_PAGE : { page: token, skipped: `${value.skipped}` });
    turn({ page: value.next, skipped: `${value.skipped + value.changes.length}` });
  };

  return (
    <section class="changes" aria-label="Changes" ref={top}>
      {page && heading?.(page)}
      {counts && counts.length > 0 && <Counts counts={counts} label="Summary" />}
      {page?.from !== undefined && !counts && (
        <p class="counts muted">
          {summary.error === undefined ? "Counting…" : <Prose text={`No counts: ${messageOf(summary.error)}`} />}
        </p>
      )}
      <div class="bar">
        <FilterFields types={counts?.map(({ type }) => type) ?? page?.changes.map(({ typeName }) => typeName) ?? []} />
      </div>
      {error !== undefined && (
        <Failure error={error} words={hasCode(error, "not_found") ? missing : undefined}>
          {token !== undefined && <button onClick={() => amend(FIRST_PAGE)}>Go to the first page</button>}
          {isFiltered(filters) && <ClearFilters />}
        </Failure>
      )}
      {!page && error === undefined && <Waiting>Reading the changes…</Waiting>}
      {page && (
        <div class="card" aria-busy={value === undefined}>
          <SchemaSteps steps={page.steps} />
          <ol class="rows">
            {page.changes.map((change) => (
              <ChangeRow
                key={JSON.stringify([from, to, keyOf(change)])}
                change={change}
                steps={page.steps}
                range={page.pinned}
              />
            ))}
          </ol>
          {page.changes.length === 0 &&
            (isFiltered(filters) ? (
              <Empty title="No change matches these filters">
                <ClearFilters />
              </Empty>
            ) : (
              <Empty title="No row differs">Both ends hold the same data.</Empty>
            ))}
          {page.changes.length > 0 && (
            <nav class="pager" aria-label="Pages of changes">
              <span role="status">
                {figure(page.skipped + 1)}–{figure(page.skipped + page.changes.length)}
                {counts && ` of ${figure(totalOf(counts, filters))}`}
              </span>
              {(token !== undefined || page.next !== undefined) && (
                <>
                  <button
                    aria-keyshortcuts="["
                    aria-disabled={token === undefined}
                    onClick={() => turn(previous.get(token ?? "") ?? FIRST_PAGE)}
                  >
                    {token === undefined || previous.has(token) ? "Previous" : "First"}
                  </button>
                  <button aria-keyshortcuts="]" aria-disabled={page.next === undefined} onClick={forward}>
                    Next
                  </button>
                </>
              )}
            </nav>
          )}
        </div>
      )}
    </section>
  );
}
