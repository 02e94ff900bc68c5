/**
 * A branch may drop its addition before it has met another branch's twin of it. Whoever joins the twins first then loses
 * both, and whoever receives the drop first keeps the other. Between two such branches the drop is no news to either,
 * so a merge that followed it would discard values that nobody chose to drop.
 */
import { generationOf } from "../../../feed/lineage/merge-base.js";
import { Identities } from "../schema/identities.js";
import { type Member, propertyMembers, typeMembers } from "../schema/members.js";
import type { GraphCommit } from "../store/commit-log.js";
import type { GraphStore } from "../store/graph-store.js";

interface Meeting {
  readonly identities: Identities;
  readonly bases: readonly GraphCommit[];
  readonly baseHas: (identity: string) => boolean;
}

/** What the base and `keeper` have and `other` lacks, although no schema change since the bases has dropped it. */
export async function disputedDrop(
  store: GraphStore,
  { identities, bases, baseHas }: Meeting,
  keeper: GraphCommit,
  other: GraphCommit,
): Promise<Member | undefined> {
  if (bases.length === 1) return undefined;
  const { stored } = keeper.catalog;
  const lost = [
    ...typeMembers(stored, "node", identities, stored),
    ...typeMembers(stored, "edge", identities, stored),
    ...stored.types.flatMap((type) => propertyMembers(type, identities)),
  ].filter(({ identity }) => baseHas(identity) && !identities.has(other.catalog.stored, identity));
  if (lost.length === 0) return undefined;

  const changes = await schemaChanges(store, other, bases);
  // Only the schemas on the way still record the twins of what is gone.
  const twins = new Identities([stored, ...changes.map(({ before }) => before.catalog.stored)]);
  const applied = changes.filter(({ after }) => after.mergedParent === undefined);
  return lost.find(({ identity }) => {
    const has = ({ catalog }: GraphCommit): boolean =>
      identities.group(identity).some((one) => twins.has(catalog.stored, one));
    return !applied.some(({ before, after }) => has(before) && !has(after));
  });
}

/** Each step from a parent to a child with another schema, among the head's commits that lie behind no base. */
async function schemaChanges(
  store: GraphStore,
  head: GraphCommit,
  bases: readonly GraphCommit[],
): Promise<{ before: GraphCommit; after: GraphCommit }[]> {
  const open = new Map([head, ...bases].map((commit) => [commit.id, { commit, shared: commit !== head }]));
  const changes = [];
  while ([...open.values()].some(({ shared }) => !shared)) {
    const { commit, shared } = [...open.values()].reduce((a, b) =>
      generationOf(b.commit) > generationOf(a.commit) ? b : a,
    );
    open.delete(commit.id);
    for (const id of [commit.parent, commit.mergedParent].filter((parent) => parent !== undefined)) {
      const before = await store.commits.require(id);
      open.set(id, { commit: before, shared: shared || open.get(id)?.shared === true });
      if (!shared && before.catalog.id !== commit.catalog.id) changes.push({ before, after: commit });
    }
  }
  return changes;
}
