import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { MergeConflict } from "../../../feed/errors.js";
import { type Json, readJson } from "../../../feed/values/json-reader.js";
import { imageOf, isSame } from "../changes/change.js";
import { counted, figure } from "../parts/figures.js";
import { Name, Prose, Value } from "../parts/stored-text.js";

const PAGE = 10;

interface Branches {
  readonly source: string;
  readonly target: string;
}

export function Conflicts(props: Branches & { conflicts: readonly MergeConflict[]; total: number }): VNode {
  const { conflicts, total, source, target } = props;
  const [first, setFirst] = useState(0);
  const end = Math.min(first + PAGE, conflicts.length);
  return (
    <section class="stack" aria-label="Conflicts">
      <div class="notice bad">
        <strong>Dry run: {counted(total, "conflict")}</strong>
        <p>
          Nothing was written. Edit either branch until they agree, then reload.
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

function ConflictCard({ conflict, source, target }: Branches & { conflict: MergeConflict }): VNode {
  const sides = [conflict.base, conflict.source, conflict.target].map(cellsOf);
  const [base, ours, theirs] = sides;
  const names = [...new Set(sides.flatMap((side) => [...(side?.keys() ?? [])]))];
  return (
    <article class="card conflict" data-row tabIndex={-1}>
      <header class="facts">
        <span class="tag bad">{conflict.kind.replaceAll("_", " ")}</span>
        <span>
          <span class="type">
            <Name text={conflict.type_name} />
          </span>{" "}
          <span class="entity">
            <Name text={conflict.entity_id} />
          </span>
        </span>
        <Prose text={conflict.message} />
      </header>
      <table>
        <thead>
          <tr>
            <th scope="col">Property</th>
            <th scope="col">Base</th>
            <th scope="col">
              Source <Name text={source} />
            </th>
            <th scope="col">
              Target <Name text={target} />
            </th>
          </tr>
        </thead>
        <tbody>
          {names.map((name, row) => (
            <tr>
              <th scope="row">
                <Name text={name} />
              </th>
              {sides.map((side, column) => {
                if (side === undefined) {
                  const words =
                    column === 0 && conflict.base === undefined
                      ? "the merge bases disagree"
                      : base === undefined
                        ? "does not exist"
                        : "deleted";
                  return (
                    row === 0 && (
                      <td class="absent" rowSpan={names.length}>
                        {words}
                      </td>
                    )
                  );
                }
                const [value, old] = [side.get(name), base?.get(name)];
                const other = [ours, theirs, ours][column]?.get(name);
                const shown = <Value value={value} other={isSame(value, other) ? theirs?.get(name) : other} />;
                return <td>{isSame(value, old) ? shown : <mark>{shown}</mark>}</td>;
              })}
            </tr>
          ))}
        </tbody>
      </table>
    </article>
  );
}

function cellsOf(text: unknown): Map<string, Json> | undefined {
  const image = typeof text === "string" ? imageOf(readJson(text)) : undefined;
  if (image === undefined) return undefined;
  return new Map([...Array.from(image.endpoints, ([end, id]) => [`(${end})`, id] as const), ...image.properties]);
}
