import { badRequest, listed, quote } from "../errors.js";
import type { EntityType, Property } from "../source.js";
import { didYouMean } from "../suggest.js";

export type Named = Pick<EntityType, "kind" | "name">;

/** Edge type names resolve without regard to case. */
export function isNamed(type: Named, name: string): boolean {
  return type.name === name || (type.kind === "edge" && type.name.toLowerCase() === name.toLowerCase());
}

/** The type that `<Type>.<property>` names, which may be `*`. Undefined where it is left out. */
export function typePart(name: string): string | undefined {
  return name.includes(".") ? name.slice(0, name.lastIndexOf(".")) : undefined;
}

/** The properties that one option of a view names, as they are called at present. */
export class PropertyNames {
  readonly list: readonly string[];

  /** With `isPartOfDatabase`, `*.<property>` may be meant for another table. */
  constructor(
    readonly option: "exclude" | "include" | "mask",
    given: readonly string[] = [],
    readonly isPartOfDatabase = false,
  ) {
    this.list = given.length === 0 ? given : [...new Set(given)].sort();
    const malformed = this.list.find((name) => typePart(name) === "" || propertyPart(name) === "");
    if (malformed !== undefined)
      throw badRequest(`${option} takes <Type>.<property> or *.<property>, not ${quote(malformed)}`);
  }

  get isEmpty(): boolean {
    return this.list.length === 0;
  }

  /** One that is given without its type. */
  get bareName(): string | undefined {
    return this.list.find((name) => typePart(name) === undefined);
  }

  has(type: Named, property: Pick<Property, "name">): boolean {
    return this.list.some((name) => names(name, type, property));
  }

  /** How many of a type's properties are named, whether it has them or not. */
  countFor(type: Named): number {
    return new Set(this.list.filter((name) => namesType(name, type)).map(propertyPart)).size;
  }

  /** Refuses a name that none of the types has. */
  requireIn(types: readonly EntityType[], inScope: readonly EntityType[]): void {
    const meantBy = (name: string): EntityType[] =>
      (typePart(name) === undefined ? inScope : types).filter((type) => namesType(name, type));
    const name = this.list.find(
      (name) =>
        !(this.isPartOfDatabase && typePart(name) === "*") &&
        !meantBy(name).some((type) => type.properties.some((property) => names(name, type, property))),
    );
    if (name === undefined) return;
    const meant = meantBy(name);
    const known = (meant.length > 0 ? meant : types).flatMap((type) =>
      type.properties.map((property) => (typePart(name) === undefined ? "" : `${type.name}.`) + property.name),
    );
    throw badRequest(
      `there is no property ${quote(name)} to ${this.option}${didYouMean(name, known)}; the choices are ${listed([...new Set(known)])}`,
      { reason: "no_such_property" },
    );
  }
}

function names(name: string, type: Named, property: Pick<Property, "name">): boolean {
  return property.name === propertyPart(name) && namesType(name, type);
}

function namesType(name: string, type: Named): boolean {
  const typeName = typePart(name) ?? "*";
  return typeName === "*" || isNamed(type, typeName);
}

export function propertyPart(name: string): string {
  return name.slice(name.lastIndexOf(".") + 1);
}
