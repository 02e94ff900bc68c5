/**
 * What two branches have in common. With one merge base that is the base. With several it is what merging them would
 * give, on their own bases, as in git. It is never built: each row or schema fact is worked out when it is asked for,
 * and older bases are read only for those that the newer ones differ in.
 */
import { item } from "../../../feed/item.js";
import { generationOf, mergeBases } from "../../../feed/lineage/merge-base.js";
import { memo } from "../../../feed/memo.js";
import { GraphSource } from "../graph-source.js";
import type { Catalog } from "../schema/catalog.js";
import type { Identities } from "../schema/identities.js";
import { factsOf } from "../schema/schema-facts.js";
import type { GraphCommit } from "../store/commit-log.js";
import type { GraphStore } from "../store/graph-store.js";

/** The bases changed it in different ways. */
export const DISPUTED = Symbol("disputed");

/** Undefined where it does not exist. */
export type AtBase<T> = T | undefined | typeof DISPUTED;

/** Several where bases disagree. They are kept, so that a base which has settled that very dispute wins. */
type Versions<T> = readonly (T | undefined)[];

export interface Reading<T> {
  /** One value for each key, in their order. */
  read(commit: GraphCommit, keys: readonly string[]): Promise<readonly (T | undefined)[]>;
  same(one: T, other: T): boolean;
}

export class VirtualBase {
  private readonly older = new Map<string, readonly GraphCommit[]>();

  /** `commits` are the merge bases, with the one that `merge-base` names first. */
  constructor(
    private readonly store: GraphStore,
    readonly commits: readonly GraphCommit[],
  ) {}

  static async of(store: GraphStore, source: GraphCommit, target: GraphCommit): Promise<VirtualBase> {
    return new VirtualBase(store, await basesOf(store, [source], [target]));
  }

  async values<T>(keys: readonly string[], reading: Reading<T>): Promise<Map<string, AtBase<T>>> {
    const lacking = (all: Versions<T>, others: Versions<T>): Versions<T> =>
      all.filter(
        (one) =>
          !others.some((other) =>
            one === undefined || other === undefined ? one === other : reading.same(one, other),
          ),
      );
    const agree = (one: Versions<T>, other: Versions<T>): boolean =>
      one.length === other.length && lacking(one, other).length === 0;
    // Crossing merges reach the same commits in many ways, so without this the work would double with each crossing.
    const known = new Map<string, Map<string, Versions<T>>>();

    const merged = async (
      commits: readonly GraphCommit[],
      wanted: readonly string[],
    ): Promise<(key: string) => Versions<T>> => {
      const values = known.get(nameOf(commits)) ?? new Map<string, Versions<T>>();
      known.set(nameOf(commits), values);
      const missing = wanted.filter((key) => !values.has(key));
      const [earlier, last] = [commits.slice(0, -1), item(commits, commits.length - 1)];
      if (missing.length > 0 && earlier.length === 0) {
        const read = await reading.read(last, missing);
        missing.forEach((key, index) => values.set(key, [read[index]]));
      } else if (missing.length > 0) {
        const [ours, theirs] = [await merged(earlier, missing), await merged([last], missing)];
        const differing = missing.filter((key) => !agree(ours(key), theirs(key)));
        const base = differing.length === 0 ? ours : await merged(await this.basesOf(earlier, last), differing);
        for (const key of missing) values.set(key, ours(key));
        for (const key of differing) {
          if (agree(base(key), ours(key))) values.set(key, theirs(key));
          else if (!agree(base(key), theirs(key))) values.set(key, [...ours(key), ...lacking(theirs(key), ours(key))]);
        }
      }
      return (key) => values.get(key) ?? [];
    };
    const versionsOf = await merged(oldestFirst(this.commits), keys);
    return new Map(keys.map((key) => [key, versionsOf(key).length === 1 ? versionsOf(key)[0] : DISPUTED]));
  }

  /** Every fact that any of the bases has. */
  facts(identities: Identities): Promise<Map<string, AtBase<string>>> {
    const factsIn = memo(({ stored }: Catalog) => factsOf(stored, identities));
    const all = new Set(this.commits.flatMap(({ catalog }) => [...factsIn(catalog).keys()]));
    return this.values([...all], {
      read: ({ catalog }, facts) => Promise.resolve(facts.map((fact) => factsIn(catalog).get(fact))),
      same: (one, other) => one === other,
    });
  }

  private async basesOf(earlier: readonly GraphCommit[], last: GraphCommit): Promise<readonly GraphCommit[]> {
    const name = nameOf([...earlier, last]);
    const bases = this.older.get(name) ?? oldestFirst(await basesOf(this.store, earlier, [last]));
    this.older.set(name, bases);
    return bases;
  }
}

async function basesOf(
  store: GraphStore,
  ones: readonly GraphCommit[],
  others: readonly GraphCommit[],
): Promise<GraphCommit[]> {
  const bases = await mergeBases(new GraphSource(store), ones, others);
  return Promise.all(bases.map(({ id }) => store.commits.require(id)));
}

function oldestFirst(commits: readonly GraphCommit[]): GraphCommit[] {
  return commits.toSorted((a, b) => generationOf(a) - generationOf(b) || (a.id < b.id ? -1 : 1));
}

function nameOf(commits: readonly GraphCommit[]): string {
  return commits.map(({ id }) => id).join();
}
