import { vi } from "vitest";
import { TempSpill } from "../../connectors/objects/temp-spill.js";
import { SortSpace } from "../../feed/changes/sorter.js";
import { valueAt } from "../../feed/values/column.js";
import { Catalog, identify } from "../../src/graph/schema/catalog.js";
import { parseSchema } from "../../src/graph/schema/parse-schema.js";
import { Intake } from "../../src/graph/write/intake.js";
import { readJsonl } from "../../src/graph/write/jsonl/read-jsonl.js";

export function catalogOf(schema: string) {
  return new Catalog("c", identify("g", schema, parseSchema(schema)));
}

/**
 * What a load takes from its input: the refusal, and for each type its records in sorted order. New ids differ from run
 * to run, so they are given as "minted". `general` counts the records that the general reader has read.
 */
export async function intakeOf(catalog, input, partial = false) {
  const spill = new TempSpill();
  const intake = new Intake(catalog, new SortSpace(spill), { partial, lenient: false }, () => undefined);
  const added = vi.spyOn(intake, "add");
  const refusal = await readJsonl(input, intake).catch((error) => [error.message, error.details]);
  const records = {};
  for (const [key, intents] of intake.intents) {
    const { fields } = catalog.type(key);
    const valuesOf = (row) =>
      fields.map((field) => (intents.names(row, field) ? [valueAt(row.columns[field.index], row.at)] : []));
    records[key] = [intents.puts];
    for await (const batch of intents.sorted())
      for (const { id, line, row } of batch)
        records[key].push([line, id.replace(/^[0-9A-Z]{26}$/, "minted"), row && valuesOf(row)]);
  }
  await spill.close();
  return { refusal, records, general: added.mock.calls.length };
}
