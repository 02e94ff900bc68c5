/** When a table's versions do not say who wrote them, its rows are compared with what the log allows. */
import { mapBatches } from "../../../feed/changes/merge.js";
import { compareRows, sameIn } from "../../../feed/changes/net.js";
import { compareIds } from "../../../feed/changes/order.js";
import { hasCode, quote } from "../../../feed/errors.js";
import { item } from "../../../feed/item.js";
import type { Row } from "../../../feed/source.js";
import { sameType } from "../../../feed/values/value-type.js";
import { KeyPolicy } from "../../table/key-policy.js";
import { TableSource } from "../../table/table-source.js";
import type { PromotedTable, PromotionRecord } from "./promoted-table.js";
import { TableShape } from "./table-shape.js";

/** `floor` is the first id that still has to be written, if there is one. */
export type Verified = { readonly floor: string | undefined } | { readonly reason: string };

/** Every row must be as the move's end has it, or, from its floor on, as its start had it. */
export async function verifyRows(table: PromotedTable, { at, move }: PromotionRecord): Promise<Verified> {
  const { store, root, name, branch } = table;
  const goal = move?.to ?? at;
  if (goal === undefined) return { reason: "the table was not made by graphfeed promote" };
  const to = await table.pin(goal);
  const { columns, idColumn } = new TableShape(to.type);
  const source = new TableSource(
    { root, name, key: [idColumn], copy: undefined },
    new KeyPolicy({ assume_unique_keys: true }),
  );
  const pin = item((await source.head(branch)).commit.pins, 0);
  const { properties } = pin.type;
  const fits = properties.every(
    (property, index) => property.name === columns[index]?.name && sameType(property.type, item(columns, index).type),
  );
  if (!fits || properties.length !== columns.length) return { reason: "someone else has changed the table's columns" };

  const same = sameIn(
    columns.flatMap(({ field }, index) => (field === undefined ? [] : { from: index, to: field.index })),
  );
  const start = move === undefined || move.rewrite || at === undefined ? undefined : await table.pin(at);
  const from = await store.state({ ...(start ?? { ...to, rows: 0 }), type: to.type });
  let floor: string | undefined;
  let lastStored = "";
  const stored = mapBatches(source.rows(pin, ""), (row: Row) => ((lastStored = row.id), row));
  try {
    for await (const differing of from.join(compareRows(stored, (await store.state(to)).rows(""), same), "rows")) {
      for (const [{ id, before: found }, was] of differing) {
        const untouched = found === undefined || was === undefined ? found === was : same(found, was);
        if (move === undefined || !untouched || compareIds(id, move.floor ?? "") < 0)
          return { reason: `someone else has written to the row ${quote(id)} of the table` };
        floor ??= id;
      }
    }
  } catch (error) {
    if (hasCode(error, "conflict"))
      return { reason: "someone else has given the table two rows with one id, or one with none" };
    throw error;
  }
  // A rewrite goes on by appending.
  const beyond = move?.rewrite === true && floor !== undefined && compareIds(lastStored, floor) > 0;
  return beyond ? { reason: `someone else has written to the row ${quote(lastStored)} of the table` } : { floor };
}
