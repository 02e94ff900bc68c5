/** What a set of changes comes to: its counts by type, and its schema steps. */
import type { VNode } from "preact";
import type { TypeCounts } from "../../../feed/changes/counts.js";
import type { SchemaStep } from "../../../feed/changes/schema-steps.js";
import { figure } from "../parts/figures.js";
import type { Filters } from "../parts/fields.js";
import { Name } from "../parts/stored-text.js";
import { SIGNS } from "./change-row.js";

const COUNTERS = [
  ["insert", "inserted"],
  ["update", "updated"],
  ["delete", "deleted"],
] as const;

export function totalOf(counts: readonly TypeCounts[], { kind, type, op }: Filters): number {
  const passes = (wanted: readonly string[], value: string): boolean => wanted.length === 0 || wanted.includes(value);
  return counts
    .filter((entry) => passes(kind, entry.kind) && passes(type, entry.type))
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

export function SchemaSteps({ steps }: { steps: readonly SchemaStep[] }): VNode | null {
  if (steps.length === 0) return null;
  return (
    <ul class="steps" aria-label="Schema changes">
      {steps.map((step) => (
        <li>
          <span class="tag">schema</span> {stepWords(step)}
        </li>
      ))}
    </ul>
  );
}

function stepWords(step: SchemaStep): (string | VNode)[] {
  const name = (text: string): VNode => <Name text={text} />;
  switch (step.kind) {
    case "add_type":
      return [`Add the ${step.type_kind} type `, name(step.name)];
    case "drop_type":
      return [`Drop the ${step.type_kind} type `, name(step.name)];
    case "rename_type":
      return [`Rename the ${step.type_kind} type `, name(step.from), " to ", name(step.to)];
    case "add_property":
      return ["Add ", name(`${step.type_name}.${step.property_name}`), " as ", name(step.property_type)];
    case "drop_property":
      return ["Drop ", name(`${step.type_name}.${step.property_name}`)];
    case "rename_property":
      return ["Rename ", name(`${step.type_name}.${step.from}`), " to ", name(step.to)];
  }
}
