/**
 * Which identities stand for one type or one property. Two branches that each add the same one give it two identities,
 * called twins. Each branch keeps its own for ever, since its stored columns and its feed's consumers know that one.
 */
import { memo } from "../../../feed/memo.js";
import type { StoredSchema, StoredType } from "./catalog.js";

/** A property's id is unique only within its type. */
export function propertyIdentity(typeKey: string, propertyId: string): string {
  return `${typeKey}.${propertyId}`;
}

/** The type's own first, then its properties'. */
export function identitiesOf({ key, propertyIds }: StoredType): string[] {
  return [key, ...propertyIds.map((id) => propertyIdentity(key, id))];
}

const identitiesIn = memo(({ types }: StoredSchema) => new Set(types.flatMap(identitiesOf)));
const typesByKey = memo(({ types }: StoredSchema) => new Map(types.map((type) => [type.key, type])));

export class Identities {
  private readonly groups = new Map<string, readonly string[]>();

  /** It knows the twins that these schemas record, unless one of the schemas has both as separate things. */
  constructor(schemas: readonly StoredSchema[]) {
    for (const { types } of schemas) {
      for (const twins of types.flatMap((type) => type.twins ?? [])) {
        const joined = this.union(twins);
        if (schemas.every((schema) => joined.filter((one) => identitiesIn(schema).has(one)).length <= 1))
          this.join(...twins);
      }
    }
  }

  join(...identities: string[]): void {
    const group = this.union(identities);
    for (const identity of group) this.groups.set(identity, group);
  }

  /** The identity and its twins, sorted. */
  group(identity: string): readonly string[] {
    return this.groups.get(identity) ?? [identity];
  }

  /** The same for an identity and all of its twins, until the next `join`. */
  shared(identity: string): string {
    return this.groups.get(identity)?.[0] ?? identity;
  }

  has(schema: StoredSchema, identity: string): boolean {
    return this.group(identity).some((one) => identitiesIn(schema).has(one));
  }

  /** Whether anything of one schema has another identity in the other. */
  differ(one: StoredSchema, other: StoredSchema): boolean {
    return [...this.groups.keys()].some(
      (identity) => identitiesIn(one).has(identity) && !identitiesIn(other).has(identity) && this.has(other, identity),
    );
  }

  typeIn(schema: StoredSchema, key: string): StoredType | undefined {
    const types = typesByKey(schema);
    return this.group(key).flatMap((one) => types.get(one) ?? [])[0];
  }

  /** The id that a type has for each of these properties. */
  idsIn({ key, propertyIds }: StoredType, properties: readonly string[]): (string | undefined)[] {
    const ids = new Map(propertyIds.map((id) => [this.shared(propertyIdentity(key, id)), id]));
    return properties.map((identity) => ids.get(this.shared(identity)));
  }

  private union(identities: readonly string[]): string[] {
    return [...new Set(identities.flatMap((identity) => this.group(identity)))].sort();
  }
}
