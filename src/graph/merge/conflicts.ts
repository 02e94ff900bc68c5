import { GraphfeedError, type MergeConflict, quote } from "../../../feed/errors.js";
import type { EntityType } from "../../../feed/source.js";

const MOST_LISTED = 10_000;
const SHOWN = 10;

export class Conflicts {
  private readonly listed: MergeConflict[] = [];
  private total = 0;

  add(type: EntityType, id: string, kind: MergeConflict["kind"], cause: string): void {
    if (++this.total > MOST_LISTED) return;
    this.listed.push({
      entity_kind: type.kind,
      type_name: type.name,
      entity_id: id,
      kind,
      message: `${type.name} ${quote(id)} ${cause}`,
    });
  }

  throwIfAny(): void {
    const { listed, total } = this;
    if (total === 0) return;
    const lines = listed.slice(0, SHOWN).map(({ kind, message }) => `\n  ${kind}: ${message}`);
    const more = total > SHOWN ? `\n  and ${total - SHOWN} more` : "";
    const message = `the merge has ${total} conflict${total === 1 ? "" : "s"}, so nothing was written. Edit either branch and merge again:`;
    throw new GraphfeedError("conflict", message + lines.join("") + more, {
      merge_conflicts: listed,
      ...(total > listed.length && { merge_conflicts_total: total }),
    });
  }
}
