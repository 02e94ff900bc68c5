/** Finds the types and properties that both branches have added, each under an identity of its own. */
import { quote } from "../../../feed/errors.js";
import { item } from "../../../feed/item.js";
import type { StoredSchema } from "../schema/catalog.js";
import type { Identities } from "../schema/identities.js";
import { type Member, propertyMembers, typeMembers } from "../schema/members.js";
import type { Fact } from "../schema/schema-facts.js";
import type { GraphCommit } from "../store/commit-log.js";
import type { GraphStore } from "../store/graph-store.js";
import type { VirtualBase } from "./virtual-base.js";

type Listing = (schema: StoredSchema) => Member[];

export class TwinSearch {
  /** Twins that have changed since they were added, as they were then. That is their base. */
  private readonly originals: Member[] = [];

  constructor(
    private readonly store: GraphStore,
    private readonly identities: Identities,
    private readonly base: VirtualBase,
    private readonly source: GraphCommit,
    private readonly target: GraphCommit,
  ) {}

  /** Joins the twins' identities. It stops at two additions that share only their name, and says how they differ. */
  async run(): Promise<string | undefined> {
    const { identities, source, target } = this;
    // Nodes come first, because an edge's definition names them.
    const listings: Listing[] = [
      (schema) => typeMembers(schema, "node", identities, target.catalog.stored),
      (schema) => typeMembers(schema, "edge", identities, target.catalog.stored),
      ...source.catalog.types.map(({ key }): Listing => (schema) => {
        const type = identities.typeIn(schema, key);
        return type === undefined ? [] : propertyMembers(type, identities);
      }),
    ];
    for (const listing of listings) {
      const clash = await this.pair(listing);
      if (clash !== undefined) return clash;
    }
    return undefined;
  }

  /** What both sides once had of the twins, although no merge base has it. */
  originalFacts(): Fact[] {
    return this.originals.flatMap((member) => member.facts());
  }

  private async pair(listing: Listing): Promise<string | undefined> {
    const { source, target } = this;
    const theirs = await this.added(listing, source, target);
    const ours = theirs.size === 0 ? theirs : await this.added(listing, target, source);
    const join = (one: Member, other: Member): void => {
      const parts = other.parts();
      one.parts().forEach((part, index) => this.identities.join(part, item(parts, index)));
    };
    for (const [name, member] of theirs) {
      const namesake = ours.get(name);
      if (namesake === undefined || definitionOf(namesake) !== definitionOf(member)) continue;
      join(member, namesake);
      for (const side of [theirs, ours]) side.delete(name);
    }
    if (theirs.size === 0 || ours.size === 0) return undefined;

    const asAdded = new Map<string, readonly [name: string, original: Member]>();
    for (const [name, member] of ours) {
      const original = await this.original(listing, target, member);
      asAdded.set(definitionOf(original), [name, original]);
    }
    for (const [name, member] of theirs) {
      const original = await this.original(listing, source, member);
      const [ourName = "", twin] = asAdded.get(definitionOf(original)) ?? [];
      if (twin === undefined || !ours.delete(ourName)) continue;
      theirs.delete(name);
      join(original, twin);
      this.originals.push(original);
    }
    for (const [name, member] of theirs) {
      const namesake = ours.get(name);
      if (namesake !== undefined) return differenceOf(member, namesake);
    }
    return undefined;
  }

  /** By name, what one side has that neither the other side nor the base has. */
  private async added(listing: Listing, side: GraphCommit, other: GraphCommit): Promise<Map<string, Member>> {
    const has = ({ catalog }: GraphCommit, identity: string): boolean => this.identities.has(catalog.stored, identity);
    const own = listing(side.catalog.stored).filter(({ identity }) => !has(other, identity));
    const atBase = await this.base.values(
      own.map(({ identity }) => identity),
      { read: (commit, all) => Promise.resolve(all.map((one) => has(commit, one))), same: (a, b) => a === b },
    );
    return new Map(own.filter(({ identity }) => atBase.get(identity) === false).map((member) => [member.name, member]));
  }

  /** As the first commit on the head's chain has it, which bisection finds. Cleanup removes no published schema. */
  private async original(listing: Listing, head: GraphCommit, member: Member): Promise<Member> {
    let [lacks, has, schema] = [0, head.depth, head.catalog.stored];
    while (has - lacks > 1) {
      const middle = (lacks + has) >>> 1;
      const { stored } = (await this.store.commits.ancestor(head.id, middle)).catalog;
      if (this.identities.has(stored, member.identity)) [has, schema] = [middle, stored];
      else lacks = middle;
    }
    return listing(schema).find(({ identity }) => identity === member.identity) ?? member;
  }
}

function definitionOf(member: Member): string {
  return JSON.stringify([member.name, member.clauses()]);
}

function differenceOf(source: Member, target: Member): string {
  const only = (one: Member, other: Member, side: string): string[] => {
    const shared = new Set(other.clauses());
    const clause = one.clauses().find((text) => !shared.has(text));
    return clause === undefined ? [] : [`only the ${side} has ${quote(clause)}`];
  };
  const differences = [...only(source, target, "source"), ...only(target, source, "target")];
  return `both added ${source.label}, but ${differences.join(", and ")}`;
}
