import { MAIN } from "../../../feed/wire.js";
import type { GraphStore } from "../store/graph-store.js";
import { publish } from "../write/publish.js";
import type { Staging } from "../write/staging.js";

export interface Optimized {
  readonly type_key: string;
  readonly fragments_removed: number;
  readonly fragments_added: number;
  readonly committed: boolean;
  readonly pending_indexes: readonly string[];
}

/** Folds each type that has several segments into one, in a commit that changes no entity. */
export async function optimize(store: GraphStore, actor: string | undefined, branch = MAIN): Promise<Optimized[]> {
  let datasets: Optimized[] = [];
  async function stage(staging: Staging): Promise<boolean> {
    datasets = [];
    for (const pin of staging.base.pins) {
      const { length } = await store.layout(pin);
      const committed = length > 1;
      if (committed) await staging.rewrite(pin.type);
      const type_key = `${pin.type.kind}:${pin.type.name}`;
      datasets.push({
        type_key,
        fragments_removed: committed ? length : 0,
        fragments_added: Number(committed),
        committed,
        pending_indexes: [],
      });
    }
    return datasets.some(({ committed }) => committed);
  }
  await store.inTurn(branch, () => publish(store, { branch, from: undefined, actor, stage }));
  return datasets;
}
