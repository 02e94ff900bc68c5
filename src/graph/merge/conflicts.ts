import { ImageJson } from "../../../feed/changes/entity-json.js";
import { GraphfeedError, type MergeConflict, quote } from "../../../feed/errors.js";
import type { EntityType, Row } from "../../../feed/source.js";
import type { Sides } from "./classify.js";

const MOST_LISTED = 10_000;
const SHOWN = 10;

export class Conflicts {
  private readonly listed: MergeConflict[] = [];
  private total = 0;

  add(type: EntityType, id: string, kind: MergeConflict["kind"], cause: string, sides?: Sides): void {
    if (++this.total > MOST_LISTED) return;
    this.listed.push({
      entity_kind: type.kind,
      type_name: type.name,
      entity_id: id,
      kind,
      message: `${type.name} ${quote(id)} ${cause}`,
      ...(sides && imagesOf(type, sides)),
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

/** An error body passes through ordinary JSON, so its 64-bit integers are quoted. */
function imagesOf(type: EntityType, { source, target }: Sides): Pick<MergeConflict, "base" | "source" | "target"> {
  const writer = new ImageJson(type, new Set(), { quotesInt64: true });
  const image = (row: Row | undefined): unknown => (row === undefined ? null : JSON.parse(writer.image(row)));
  return { base: image(source?.before), source: image(source?.after), target: image(target?.after) };
}
