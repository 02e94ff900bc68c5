/** What a set of changes comes to: its counts by type, and those of its updates by property. */
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { TypeCounts } from "../../../feed/changes/counts.js";
import { figure } from "../parts/figures.js";
import type { Filters } from "../parts/fields.js";
import { Name } from "../parts/stored-text.js";
import { SIGNS } from "./change-row.js";

const COUNTERS = [
  ["insert", "inserted"],
  ["update", "updated"],
  ["delete", "deleted"],
] as const;

/** Until the list is unfolded. */
const BARS = 8;

/** The other filters depend on names and values at each end, so only the server can count by them. */
export function totalOf(counts: readonly TypeCounts[], { kind, op }: Pick<Filters, "kind" | "op">): number {
  const passes = (wanted: readonly string[], value: string): boolean => wanted.length === 0 || wanted.includes(value);
  return counts
    .filter((entry) => passes(kind, entry.kind))
    .flatMap((entry) => COUNTERS.map(([name, counter]) => (passes(op, name) ? entry[counter] : 0)))
    .reduce((sum, count) => sum + count, 0);
}

export function Counts({ counts, label }: { counts: readonly TypeCounts[]; label: string }): VNode {
  return (
    <ul class="counts" aria-label={label}>
      {counts.map((entry) => (
        <li title={`${entry.kind} type`}>
          <Name text={entry.type} />
          {COUNTERS.filter(([, counter]) => entry[counter] > 0).map(([op, counter]) => (
            <span class={op} role="img" aria-label={`${figure(entry[counter])} ${counter}`} title={counter}>
              {` ${SIGNS[op] ?? ""}${figure(entry[counter])}`}
            </span>
          ))}
        </li>
      ))}
    </ul>
  );
}

/** Each bar is the share of its type's updates that changed the property. */
export function PropertyBars({ counts }: { counts: readonly TypeCounts[] }): VNode | null {
  const [open, setOpen] = useState(false);
  const bars = counts
    .flatMap(({ type, updated, properties = {} }) =>
      Object.entries(properties).map(([name, rows]) => ({ name: `${type}.${name}`, rows, updated })),
    )
    .sort((a, b) => b.rows - a.rows);
  if (bars.length === 0) return null;
  return (
    <ul class="bars" aria-label="Updates by property">
      {(open ? bars : bars.slice(0, BARS)).map(({ name, rows, updated }) => (
        <li title={`changed in ${figure(rows)} of ${figure(updated)} updated rows`}>
          <Name text={name} /> <progress value={rows} max={updated} aria-hidden="true" />
          <span>{figure(rows)}</span>
        </li>
      ))}
      {bars.length > BARS && (
        <li>
          <button class="fold" aria-expanded={open} onClick={() => setOpen(!open)}>
            {open ? "fold" : `${figure(bars.length - BARS)} more`}
          </button>
        </li>
      )}
    </ul>
  );
}
