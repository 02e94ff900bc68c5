/** Every difference between two schemas: the steps, what a dropped property takes along, and the rules. */
import type { VNode } from "preact";
import { type SchemaDifferences, valuesDroppedBy } from "../../../feed/changes/schema-differences.js";
import type { SchemaStep } from "../../../feed/changes/schema-steps.js";
import type { RuleChange } from "../../../feed/source.js";
import { counted } from "../parts/figures.js";
import { Name } from "../parts/stored-text.js";

export function SchemaChanges({
  schema = [],
  schema_rules = [],
  dropped_values = [],
}: SchemaDifferences): VNode | null {
  if (schema.length + schema_rules.length === 0) return null;
  const lines = [
    ...schema.map((step) => [stepWords(step), lossWords(valuesDroppedBy(step, dropped_values))]),
    ...schema_rules.map(ruleWords),
  ];
  return (
    <ul class="steps" aria-label="Schema changes">
      {lines.map((words) => (
        <li>
          <span class="tag">schema</span> {words}
        </li>
      ))}
    </ul>
  );
}

function name(text: string): VNode {
  return <Name text={text} />;
}

function stepWords(step: SchemaStep): (string | VNode)[] {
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

function lossWords(values: number | undefined): VNode | string {
  if (values === undefined) return "";
  return values === 0 ? ", which holds no value" : <strong class="bad">, and its {counted(values, "value")}</strong>;
}

function ruleWords({ change, type_name, property_name, rule }: RuleChange): (string | VNode)[] {
  const subject = name(property_name === undefined ? type_name : `${type_name}.${property_name}`);
  return [subject, change === "added" ? " gains " : " loses ", name(rule)];
}
