import { GraphfeedError, type MergeConflict, quote } from "../../../feed/errors.js";
import type { GraphType } from "../schema/catalog.js";
import type { ThreeWay } from "./classify.js";
import { type Entity, type ListedConflict, withImages } from "./conflict-images.js";

const MOST_LISTED = 10_000;
const SHOWN = 10;

interface Parties {
  /** The type that has the id, where that is not the type whose rule is broken. */
  readonly holder?: GraphType;
  readonly rival?: Entity;
}

export class Conflicts {
  private readonly listed: ListedConflict[] = [];
  private illustrated: MergeConflict[] | undefined;
  private total = 0;

  add(type: GraphType, id: string, kind: MergeConflict["kind"], cause: string, parties: Parties = {}): void {
    if (++this.total > MOST_LISTED) return;
    const { holder = type, rival } = parties;
    const message = `${holder.name} ${quote(id)} ${cause}`;
    const conflict = { entity_kind: type.kind, type_name: type.name, entity_id: id, kind, message };
    this.listed.push({ conflict, type, subject: { type: holder, id }, rival });
  }

  async illustrate(types: readonly ThreeWay[], asText: boolean): Promise<void> {
    this.illustrated = await withImages(this.listed, types, asText);
  }

  get any(): boolean {
    return this.total > 0;
  }

  refusal(): GraphfeedError {
    const { total } = this;
    const listed = this.illustrated ?? this.listed.map(({ conflict }) => conflict);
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
