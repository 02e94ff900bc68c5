/** A range's changes, one page at a time. The counts take a pass over all of it, so they are asked for after the rows. */
import type { ComponentChildren, VNode } from "preact";
import { useRef, useState } from "preact/hooks";
import type { DroppedValues } from "../../../feed/changes/schema-differences.js";
import { hasCode, messageOf } from "../../../feed/errors.js";
import { ClearFilters, FilterFields, filtersIn, FIRST_PAGE, isFiltered } from "../parts/fields.js";
import { counted, figure } from "../parts/figures.js";
import { Empty, Failure, Waiting, type Words } from "../parts/notices.js";
import { Prose } from "../parts/stored-text.js";
import { amend, type Params } from "../shell/route.js";
import { useSession } from "../shell/session.js";
import { useLoad } from "../shell/use-load.js";
import { ChangeRow } from "./change-row.js";
import { keyOf } from "./change.js";
import { filtered, type Range, type RangePage } from "./ranges.js";
import { SchemaChanges } from "./schema-changes.js";
import { Counts, PropertyBars, totalOf } from "./summary.js";

const PAGE = 50;

interface Props {
  /** Another range needs another `key`. */
  readonly range: Range;
  /** The branch on which the rows' histories are to be looked for. */
  readonly branch: string;
  /** What stands above the changes once there are some to see. */
  readonly heading?: (page: RangePage) => ComponentChildren;
  /** What to say if the range is not found. */
  readonly missing?: Words | undefined;
}

export function ChangePages({ range, branch, heading, missing }: Props): VNode {
  const { route } = useSession();
  const filters = filtersIn(route.params);
  const token = route.params.get("page") ?? undefined;
  // Only a first page has the schema steps, and no row can be drawn without them: they say which names belong together.
  const [knownSteps] = useState(() => new Map<string, Pick<RangePage, "steps" | "rules">>());
  const { value, latest, error } = useLoad(JSON.stringify([filters, token]), async (signal) => {
    const read = await range({ ...filters, limit: PAGE, page_token: token }, signal);
    const scope = JSON.stringify([read.from, read.to, filters]);
    const { steps, rules } =
      token === undefined ? read : (knownSteps.get(scope) ?? (await read.pinned({ ...filters, limit: 1 }, signal)));
    knownSteps.set(scope, { steps, rules });
    return {
      ...read,
      steps,
      rules,
      filters,
      skipped: token === undefined ? 0 : Number(route.params.get("skipped")) || 0,
    };
  });
  const page = error === undefined ? latest : undefined;
  const { from, to = "" } = latest ?? {};
  const summary = useLoad(from && `${from} ${to}`, async (signal) => latest?.summary({ changed: true }, signal));
  const { summary: counts, dropped_values: dropped } = summary.value ?? {};
  // A page that holds all of the changes is its own total.
  const isWhole = token === undefined && value?.next === undefined;
  const needsCount = !isWhole && filters.type.length + filters.where.length + filters.include.length > 0;
  const ofFilters = useLoad(value && needsCount ? JSON.stringify([from, to, filters]) : undefined, async (signal) =>
    value?.summary(filters, signal),
  );
  const totalled = needsCount ? ofFilters.value?.summary : counts;
  const total = isWhole ? value?.changes.length : totalled && totalOf(totalled, filters);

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
      {counts && <PropertyBars counts={counts} />}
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
          <SchemaChanges schema={page.steps} schema_rules={page.rules} dropped_values={dropped} />
          <ol class="rows">
            {page.changes.map((change) => (
              <ChangeRow
                key={JSON.stringify([from, to, page.filters, keyOf(change)])}
                change={change}
                steps={page.steps}
                range={filtered(page.pinned, page.filters)}
                branch={branch}
              />
            ))}
          </ol>
          {page.changes.length === 0 && <NoChanges page={page} dropped={dropped} />}
          {page.changes.length > 0 && (
            <nav class="pager" aria-label="Pages of changes">
              <span role="status">
                {figure(page.skipped + 1)}–{figure(page.skipped + page.changes.length)}
                {total !== undefined && ` of ${figure(total)}`}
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

function NoChanges({ page, dropped }: { page: RangePage; dropped: readonly DroppedValues[] | undefined }): VNode {
  if (isFiltered(filtersIn(useSession().route.params))) {
    return (
      <Empty title="No change matches these filters">
        <ClearFilters />
      </Empty>
    );
  }
  const lost = dropped?.reduce((sum, { values }) => sum + values, 0);
  if (lost !== 0 && page.steps.some(({ kind }) => kind === "drop_property")) {
    return (
      <Empty title={lost === undefined ? "A property is dropped" : `${counted(lost, "value")} dropped`}>
        A dropped property takes its values with it. No row changes in any other way.
      </Empty>
    );
  }
  const differs = page.steps.length + page.rules.length > 0;
  return <Empty title="No row differs">{differs ? "Only the schema differs." : "Both ends hold the same data."}</Empty>;
}
