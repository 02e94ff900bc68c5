import { ImageJson } from "../../../feed/changes/entity-json.js";
import { GraphfeedError, type MergeConflict, quote } from "../../../feed/errors.js";
import type { GraphType } from "../schema/catalog.js";
import type { GraphStore } from "../store/graph-store.js";
import type { ThreePins } from "./classify.js";

const MOST_LISTED = 10_000;
const SHOWN = 10;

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

  /** Adds each entity's three images. An error body passes through ordinary JSON, so 64-bit integers are quoted, or the whole image is. */
  async illustrate(store: GraphStore, types: readonly ThreePins[], asText: boolean): Promise<void> {
    for (const pins of types) {
      const entries = this.listed.flatMap((entry) =>
        entry.holder.key === pins.base.type.key ? { id: entry.conflict.entity_id, entry } : [],
      );
      if (entries.length === 0) continue;
      const writer = new ImageJson(
        pins.base.type,
        new Set(),
        asText ? { digestsVectors: true } : { quotesInt64: true },
      );
      for (const side of ["base", "source", "target"] as const) {
        for await (const pairs of (await store.state(pins[side])).join([entries], "rows")) {
          for (const [{ entry }, row] of pairs) {
            const text = row === undefined ? null : writer.image(row);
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
      merge_conflicts: listed,
      ...(total > listed.length && { merge_conflicts_total: total }),
    });
  }
}
