import { compareIds } from "../../../feed/changes/order.js";
import { ImageJson } from "../../../feed/encode/change-json.js";
import { GraphfeedError, type MergeConflict, quote } from "../../../feed/errors.js";
import { item } from "../../../feed/item.js";
import { RowView } from "../../../feed/view/view.js";
import type { GraphType } from "../schema/catalog.js";
import type { ThreeWay } from "./classify.js";
import { DISPUTED } from "./virtual-base.js";

const MOST_LISTED = 10_000;
const SHOWN = 10;
const IMAGES_AT_ONCE = 512;

export class Conflicts {
  private readonly listed: { conflict: MergeConflict; holder: GraphType }[] = [];
  private total = 0;

  /** `holder` is the type that has the id, where that is not the type whose rule is broken. */
  add(type: GraphType, id: string, kind: MergeConflict["kind"], cause: string, holder = type): void {
    if (++this.total > MOST_LISTED) return;
    const message = `${holder.name} ${quote(id)} ${cause}`;
    this.listed.push({
      conflict: { entity_kind: type.kind, type_name: type.name, entity_id: id, kind, message },
      holder,
    });
  }

  /**
   * Adds each entity's three images, but no base image where the bases disagree. An error body passes through ordinary
   * JSON, so 64-bit integers are quoted, or the whole image is.
   */
  async illustrate(types: readonly ThreeWay[], asText: boolean): Promise<void> {
    for (const way of types) {
      const { reader } = way;
      const entries = this.listed
        .filter(({ holder }) => holder.key === reader.type.key)
        .sort((a, b) => compareIds(a.conflict.entity_id, b.conflict.entity_id));
      if (entries.length === 0) continue;
      const view = new RowView(reader.type, new Set(), asText ? { digestsVectors: true } : { quotesInt64: true });
      const writer = new ImageJson(view.image);
      for (let start = 0; start < entries.length; start += IMAGES_AT_ONCE) {
        const part = entries.slice(start, start + IMAGES_AT_ONCE);
        const ids = part.map(({ conflict }) => conflict.entity_id);
        for (const side of ["base", "source", "target"] as const) {
          const rows = side === "base" ? await way.base.rows(ids) : await reader.lookup(way[side], ids);
          for (const [at, entry] of part.entries()) {
            const row = rows[at];
            if (row === DISPUTED) continue;
            const text = row === undefined ? null : writer.image(item(view.show([row]), 0));
            const image: unknown = asText || text === null ? text : JSON.parse(text);
            entry.conflict = { ...entry.conflict, [side]: image };
          }
        }
      }
    }
  }

  get any(): boolean {
    return this.total > 0;
  }

  refusal(): GraphfeedError {
    const { total } = this;
    const listed = this.listed.map(({ conflict }) => conflict);
    const lines = listed.slice(0, SHOWN).map(({ kind, message }) => `\n  ${kind}: ${message}`);
    const more = total > SHOWN ? `\n  and ${total - SHOWN} more` : "";
    const message = `the merge has ${total} conflict${total === 1 ? "" : "s"}, so nothing was written. Edit either branch and merge again:`;
    return new GraphfeedError("conflict", message + lines.join("") + more, {
      reason: "merge_conflicts",
      merge_conflicts: listed,
      ...(total > listed.length && { merge_conflicts_total: total }),
    });
  }
}
