import type { Op } from "../changes/net.js";
import { compareIds } from "../changes/order.js";
import { badRequest, listed, quote } from "../errors.js";
import type { EntityKind, EntityType, Pin } from "../source.js";
import { didYouMean } from "../suggest.js";
import { Condition } from "./condition.js";
import { isNamed, PropertyNames, typePart } from "./property-names.js";
import type { ValueStyle } from "./value-style.js";

/** Which rows and properties of a type are shown, and how. Where one type is in scope, its name may be left out. */
export interface ViewRequest {
  /** Only these entities. */
  readonly id?: readonly string[] | undefined;
  /** `<Type>: <condition>`, at most one for each type. A row that comes to match is an insert, and one that stops a delete. */
  readonly where?: readonly string[] | undefined;
  /** `<Type>.<property>`, or `*.<property>`: a type that is named has only these, and its key. */
  readonly include?: readonly string[] | undefined;
  /** `<Type>.<property>`, or `*.<property>`: left out of images, and never a change by itself. */
  readonly exclude?: readonly string[] | undefined;
  /** `full` (the default) or `digest`. */
  readonly vectors?: string | undefined;
  /** `number` (the default) or `string`. */
  readonly int64?: string | undefined;
}

export interface FilterRequest extends ViewRequest {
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

/** What a sink with a `mask` asks of its source. The source marks the values, and the secret stays with the sink. */
export interface MaskRequest {
  readonly mask_names?: readonly string[] | undefined;
  /** It binds the cursor, so that one output never has values that were masked with two secrets. */
  readonly mask_fingerprint?: string | undefined;
}

const KINDS: readonly EntityKind[] = ["node", "edge"];
const OPS: readonly Op[] = ["insert", "update", "delete"];

/** Just these options, out of anything that has more. */
export function viewOptions({ id, where, include, exclude, vectors, int64 }: ViewRequest): ViewRequest {
  return { id, where, include, exclude, vectors, int64 };
}

export function filterOptions(request: FilterRequest & MaskRequest): FilterRequest & MaskRequest {
  const { kind, type, op, mask_names, mask_fingerprint } = request;
  return { kind, type, op, ...viewOptions(request), ...(mask_names && { mask_names, mask_fingerprint }) };
}

/** What a reader wants to see. Values are ORed within a parameter and ANDed across them. */
export class Filter {
  readonly style: ValueStyle;
  readonly listsChanged: boolean;
  readonly emitsSchema: boolean;
  /** In the order of a block. Undefined for all entities. */
  readonly ids: readonly string[] | undefined;
  readonly conditions: readonly Condition[];
  readonly included: PropertyNames;
  readonly excluded: PropertyNames;
  readonly masked: PropertyNames;
  /** Those that the three lists name. Aliases depend on their order. */
  readonly typeNames: readonly string[];
  /** Whether it names a property, which may be called otherwise at another commit. */
  readonly namesProperties: boolean;
  private readonly kinds: readonly string[];
  private readonly types: readonly string[];
  private readonly ops: readonly string[];
  private readonly maskFingerprint: string | undefined;

  constructor(request: ChangesRequest & MaskRequest & { readonly [PART_OF_DATABASE]?: boolean }) {
    this.kinds = canonical("kind", request.kind, KINDS);
    this.types = canonical("type", request.type);
    this.ops = canonical("op", request.op, OPS);
    this.ids = request.id?.length ? canonical("id", request.id).sort(compareIds) : undefined;
    this.conditions = conditionsOf(canonical("where", request.where));
    this.included = new PropertyNames("include", request.include, request[PART_OF_DATABASE]);
    this.excluded = new PropertyNames("exclude", request.exclude, request[PART_OF_DATABASE]);
    this.masked = new PropertyNames("mask", request.mask_names, request[PART_OF_DATABASE]);
    const names = [...this.included.list, ...this.excluded.list, ...this.masked.list];
    this.typeNames = canonical(
      "type",
      names.flatMap((name) => typePart(name) ?? []),
    );
    this.maskFingerprint = request.mask_fingerprint;
    this.namesProperties = this.conditions.length + names.length > 0;
    this.style = {
      digestsVectors: isSecond("vectors", request.vectors, "full", "digest"),
      quotesInt64: isSecond("int64", request.int64, "number", "string"),
    };
    this.listsChanged = request.changed === true;
    this.emitsSchema = isSecond("schema_changes", request.schema_changes, "refuse", "emit");
  }

  /** What cursors and tokens are bound to. Order and repeats do not show in it. Stored cursors depend on its text. */
  get binding(): string {
    const { ids, conditions, included, excluded, masked, style } = this;
    const parts: unknown[] = [this.kinds, this.types, this.ops];
    if (!excluded.isEmpty || style.digestsVectors === true) parts.push(excluded.list, style.digestsVectors);
    if (ids !== undefined) parts.push({ id: ids });
    if (conditions.length > 0) parts.push({ where: conditions.map(({ text }) => text) });
    if (!included.isEmpty) parts.push({ include: included.list });
    if (!masked.isEmpty) parts.push({ mask: masked.list, secret: this.maskFingerprint });
    return JSON.stringify(parts);
  }

  /** Whether it names a type or a property. */
  get namesAny(): boolean {
    return this.types.length > 0 || this.namesProperties;
  }

  /** Whether it may leave out some changes of a type that it takes, other than by their op. */
  get thinsChanges(): boolean {
    return this.ids !== undefined || this.namesProperties;
  }

  /** A `where` or an `include` that is given without its type. It would hide the rows or the properties of any other. */
  get bareOption(): string | undefined {
    return this.conditions.find(({ typeName }) => typeName === undefined)?.text ?? this.included.bareName;
  }

  /** By the type's present name. */
  conditionOf(type: EntityType): Condition | undefined {
    return this.conditions.find(({ typeName }) => typeName === undefined || isNamed(type, typeName));
  }

  /** A mistyped name would let out what it was meant to hide, or hide what it was meant to show. */
  requireNamesIn(commits: readonly { readonly pins: readonly Pick<Pin, "type">[] }[]): void {
    if (!this.namesProperties) return;
    const types = commits.flatMap(({ pins }) => pins.map((pin) => pin.type));
    const inScope = types.filter((type) => this.takesType(type));
    const bare = this.bareOption ?? this.excluded.bareName ?? this.masked.bareName;
    if (bare !== undefined && new Set(inScope.map(({ id }) => id)).size > 1) throw needsType(bare, inScope);
    for (const names of [this.excluded, this.included, this.masked]) names.requireIn(types, inScope);
    for (const condition of this.conditions) requireFitting(condition, types, inScope);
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

export function needsType(option: string, inScope: readonly EntityType[]): Error {
  const names = listed([...new Set(inScope.map(({ name }) => name))].sort());
  return badRequest(
    `${quote(option)} does not say which of these types it is for: ${names}. Write <Type>.<property> or <Type>: <condition>, or choose one type with type`,
    { reason: "several_types" },
  );
}

function conditionsOf(texts: readonly string[]): Condition[] {
  const conditions = texts.map((text) => new Condition(text));
  const typeNames = new Set(conditions.map(({ typeName }) => typeName));
  if (typeNames.size < conditions.length || (typeNames.has(undefined) && conditions.length > 1))
    throw badRequest("give only one where for each table or type; join several conditions with and", {
      reason: "bad_condition",
    });
  return conditions;
}

/** It has to fit its type as that is at one of the commits, which are in the order of time. */
function requireFitting(condition: Condition, types: readonly EntityType[], inScope: readonly EntityType[]): void {
  const { typeName, text } = condition;
  const meant = typeName === undefined ? inScope : types.filter((type) => isNamed(type, typeName));
  const found = (type: EntityType): number => condition.propertiesIn(type).filter(Boolean).length;
  const best = meant.toSorted((a, b) => found(a) - found(b)).at(-1);
  if (best === undefined) {
    const [name = "", known] = [typeName, [...new Set(types.map((type) => type.name))].sort()];
    const problem = typeName === undefined ? "no type is in scope" : `there is no type ${quote(name)}`;
    throw badRequest(`where ${quote(text)}: ${problem}${didYouMean(name, known)}; the types are ${listed(known)}`, {
      reason: "no_such_type",
    });
  }
  condition.requireNames(best, condition.propertiesIn(best));
  condition.compile(best, condition.propertiesIn(best));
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
