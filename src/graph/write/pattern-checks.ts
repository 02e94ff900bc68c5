import { item } from "../../../feed/item.js";
import { memo } from "../../../feed/memo.js";
import type { Value } from "../../../feed/values/value-type.js";
import type { Field, GraphType } from "../schema/catalog.js";
import type { Constraint } from "../schema/definition.js";
import { Pattern } from "../schema/pattern.js";
import { constraintsOn } from "./value-rules.js";

type Check = Extract<Constraint, { rule: "check" }>;

export interface PatternBreach {
  readonly type: GraphType;
  readonly field: Field;
  readonly at: number;
  readonly cause: string;
}

const patternOf = memo(({ pattern }: Check) => new Pattern(pattern));

/** The fields that have a `@check`. */
export const checksOf = memo(
  (type: GraphType): ReadonlyMap<Field, readonly Check[]> =>
    new Map(
      type.fields.flatMap((field) => {
        const checks = constraintsOn(type, field).filter((constraint) => constraint.rule === "check");
        return checks.length === 0 ? [] : [[field, checks]];
      }),
    ),
);

/** Collects values for their `@check`s, since another thread matches them, many at a time. Nulls pass. */
export class PatternChecks {
  private readonly fields = new Map<Field, { type: GraphType; texts: string[]; places: number[] }>();

  /** `at` is the value's place in the input. A field's values come in that order. */
  add(type: GraphType, field: Field, value: Value | undefined, at: number): void {
    if (typeof value !== "string") return;
    let values = this.fields.get(field);
    if (values === undefined) this.fields.set(field, (values = { type, texts: [], places: [] }));
    values.texts.push(value);
    values.places.push(at);
  }

  async firstBreach(): Promise<PatternBreach | undefined> {
    let first: PatternBreach | undefined;
    for (const [field, { type, texts, places }] of this.fields) {
      for (const check of checksOf(type).get(field) ?? []) {
        const mismatch = await patternOf(check).firstMismatch(texts);
        if (mismatch === undefined) continue;
        const at = item(places, mismatch.index);
        if (first === undefined || at < first.at) first = { type, field, at, cause: mismatch.cause };
      }
    }
    return first;
  }
}
