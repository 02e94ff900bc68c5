import type { Op } from "../changes/net.js";
import { badRequest, listed, quote } from "../errors.js";
import type { EntityKind, EntityType, Pin, Property } from "../source.js";
import { didYouMean } from "../suggest.js";
import type { ValueStyle } from "./value-style.js";

/** How images are written. */
export interface ImageRequest {
  /** `<Type>.<property>`, or `*.<property>`: left out of images, and never a change by itself. */
  readonly exclude?: readonly string[] | undefined;
  /** `full` (the default) or `digest`. */
  readonly vectors?: string | undefined;
  /** `number` (the default) or `string`. */
  readonly int64?: string | undefined;
}

export interface FilterRequest extends ImageRequest {
  readonly kind?: readonly string[] | undefined;
  readonly type?: readonly string[] | undefined;
  readonly op?: readonly string[] | undefined;
}

/** The key of an option that only a worker sets: its source is one table of a database, and `*.<property>` may be another's. */
export const PART_OF_DATABASE = Symbol("part of a database");

export interface ChangesRequest extends FilterRequest {
  /** Updates list the properties that differ. */
  readonly changed?: boolean | undefined;
  /** `refuse` or `emit`. */
  readonly schema_changes?: string | undefined;
  /** Blocks state the types of their images. */
  readonly types?: boolean | undefined;
}

const KINDS: readonly EntityKind[] = ["node", "edge"];
const OPS: readonly Op[] = ["insert", "update", "delete"];

/** What a reader wants to see. Values are ORed within a parameter and ANDed across them. */
export class Filter {
  readonly style: ValueStyle;
  readonly listsChanged: boolean;
  readonly emitsSchema: boolean;
  readonly isPartOfDatabase: boolean;
  private readonly kinds: readonly string[];
  private readonly types: readonly string[];
  private readonly ops: readonly string[];
  private readonly excluded: readonly string[];

  constructor(request: ChangesRequest & { readonly [PART_OF_DATABASE]?: boolean }) {
    this.isPartOfDatabase = request[PART_OF_DATABASE] === true;
    this.kinds = canonical("kind", request.kind, KINDS);
    this.types = canonical("type", request.type);
    this.ops = canonical("op", request.op, OPS);
    this.excluded = canonical("exclude", request.exclude);
    const malformed = this.excluded.find((name) => !/^.+\.[^.]+$/s.test(name));
    if (malformed !== undefined)
      throw badRequest(`exclude takes <Type>.<property> or *.<property>, not ${quote(malformed)}`);
    this.style = {
      digestsVectors: isSecond("vectors", request.vectors, "full", "digest"),
      quotesInt64: isSecond("int64", request.int64, "number", "string"),
    };
    this.listsChanged = request.changed === true;
    this.emitsSchema = isSecond("schema_changes", request.schema_changes, "refuse", "emit");
  }

  /** What cursors and tokens are bound to. Order and repeats do not show in it. Stored cursors depend on its text. */
  get binding(): string {
    const images = this.excludesAny || this.style.digestsVectors === true;
    return JSON.stringify([
      this.kinds,
      this.types,
      this.ops,
      ...(images ? [this.excluded, this.style.digestsVectors] : []),
    ]);
  }

  get excludesAny(): boolean {
    return this.excluded.length > 0;
  }

  /** Whether it names a type or a property, which may be called otherwise at another commit. */
  get namesAny(): boolean {
    return this.types.length > 0 || this.excludesAny;
  }

  /** By its present name. */
  excludes(type: EntityType, property: Property): boolean {
    return this.excluded.some((name) => names(name, type, property));
  }

  /** How many of a type's properties are named, whether it has them or not. */
  exclusionsFor(type: EntityType): number {
    return new Set(this.excluded.filter((name) => namesType(name, type)).map(propertyPart)).size;
  }

  /** A mistyped name would let out what it was meant to hide. */
  requireExcludedIn(commits: readonly { readonly pins: readonly Pick<Pin, "type">[] }[]): void {
    const types = commits.flatMap(({ pins }) => pins.map((pin) => pin.type));
    for (const name of this.excluded) {
      if (this.isPartOfDatabase && name.startsWith("*.")) continue;
      if (types.some((type) => type.properties.some((property) => names(name, type, property)))) continue;
      const meant = types.filter((type) => namesType(name, type));
      const known = (meant.length > 0 ? meant : types).flatMap((type) =>
        type.properties.map((p) => `${type.name}.${p.name}`),
      );
      throw badRequest(
        `there is no property ${quote(name)} to exclude${didYouMean(name, known)}; there is ${listed([...new Set(known)])}`,
        { reason: "no_such_property" },
      );
    }
  }

  takesType(type: Pick<EntityType, "kind" | "name">): boolean {
    if (this.kinds.length > 0 && !this.kinds.includes(type.kind)) return false;
    return this.types.length === 0 || this.types.some((name) => isNamed(type, name));
  }

  get takesEveryOp(): boolean {
    return this.ops.length === 0;
  }

  takesOp(op: Op): boolean {
    return this.takesEveryOp || this.ops.includes(op);
  }
}

/** Edge type names resolve without regard to case. */
export function isNamed(type: Pick<EntityType, "kind" | "name">, name: string): boolean {
  return type.name === name || (type.kind === "edge" && type.name.toLowerCase() === name.toLowerCase());
}

function names(name: string, type: EntityType, property: Property): boolean {
  return property.name === propertyPart(name) && namesType(name, type);
}

function namesType(name: string, type: EntityType): boolean {
  const typeName = name.slice(0, name.lastIndexOf("."));
  return typeName === "*" || isNamed(type, typeName);
}

function propertyPart(name: string): string {
  return name.slice(name.lastIndexOf(".") + 1);
}

/** For a parameter with two values, of which the first is the default. */
export function isSecond(parameter: string, value: string | undefined, first: string, second: string): boolean {
  return value !== undefined && canonical(parameter, [value], [first, second])[0] === second;
}

function canonical(parameter: string, values: readonly string[] = [], allowed?: readonly string[]): string[] {
  if (values.length === 0) return [];
  const bad = values.find((value) => allowed?.includes(value) === false);
  if (bad !== undefined)
    throw badRequest(`${parameter} must be one of ${allowed?.join(", ") ?? ""}, not ${quote(bad)}`);
  return [...new Set(values)].sort();
}
