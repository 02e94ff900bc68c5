/**
 * What travels from a source to a sink. Values stay in their columns, and only an encoder at the edge turns them into
 * text or bytes.
 */
import type { ArrowField } from "./arrow/field.js";
import type { SchemaStep } from "./changes/schema-steps.js";
import { memo } from "./memo.js";
import type { Change, Commit, EntityKind } from "./source.js";
import { STRING } from "./values/value-type.js";
import type { Cause, PageEnd } from "./wire.js";

/** A property that the reader sees, or an edge's endpoint. */
export interface ShownField extends ArrowField {
  readonly required?: boolean | undefined;
  /** Its position among a row's columns. A row may have other columns, which nobody may look at. */
  readonly index: number;
}

/** What the rows on one side of a change hold. */
export interface ShownImage {
  /** `from` and `to` for an edge, and none for a node. */
  readonly endpoints: readonly ShownField[];
  readonly properties: readonly ShownField[];
}

/** A type as one reader sees it in one block. Its two images differ where the block changes its properties. */
export interface ShownType {
  readonly kind: EntityKind;
  readonly id: string;
  readonly name: string;
  /** The properties, or fields nested in them, that a typed output should use as its key in place of the id. */
  readonly key?: readonly string[] | undefined;
  readonly before: ShownImage;
  readonly after: ShownImage;
  /** For a sink with a `mask`, until that has been applied. */
  readonly masks?: Masks | undefined;
}

/** Whether an id is masked. For a key with several members, it has an entry for each. */
export type IdMask = boolean | readonly IdMask[];

export interface Masks {
  readonly id: IdMask;
  readonly endpoints: readonly IdMask[];
  /** The names of each image's masked properties. */
  readonly before: readonly string[];
  readonly after: readonly string[];
}

export interface ShownChange extends Change {
  /** For an update, if the reader asked for it: the properties that differ. */
  readonly changed?: readonly string[] | undefined;
}

/** Consecutive changes to one type. `C` is a string where a page is made for an HTTP answer in JSON. */
export interface TypeChanges<C = ShownChange> {
  readonly type: ShownType;
  readonly changes: readonly C[];
}

export interface TypeSteps {
  readonly type: ShownType;
  readonly steps: readonly SchemaStep[];
}

/** One commit's changes, or as many of them as fit in a page. */
export interface TypedBlock<C = ShownChange> {
  readonly cause: Cause;
  /** The commit's number, which rises along a feed. A remote feed may leave it out unless it was asked for. */
  readonly version: number | undefined;
  /** Where the feed has it at hand, which saves asking the source for it again. */
  readonly commit?: Commit;
  /** An earlier page began this block. */
  readonly continues: boolean;
  /** They apply before the commit's first change. Every page of the block repeats them. */
  readonly schema: readonly TypeSteps[];
  readonly runs: readonly TypeChanges<C>[];
  /** If it was asked for, and the block ends in this page: the position after it. */
  readonly cursor?: string | undefined;
}

export interface TypedPage<C = ShownChange> extends PageEnd {
  readonly blocks: readonly TypedBlock<C>[];
}

/** One page of a single block. The last page has no token. */
export interface BlockPage<C = ShownChange> {
  readonly block: TypedBlock<C>;
  readonly next_page_token?: string;
}

/** Rows as inserts. */
export interface SnapshotPage extends BlockPage {
  /** The position after the snapshot's commit. It counts only once every page has been read. */
  readonly cursor: string;
  /** On the first page: every type in the snapshot, including those without rows. */
  readonly types: readonly ShownType[];
  /** The id of the type that the next page begins with. */
  readonly nextType?: string | undefined;
}

export function fieldsOf({ endpoints, properties }: ShownImage): ShownField[] {
  return [...endpoints, ...properties];
}

export function stepsOf({ schema }: Pick<TypedBlock<unknown>, "schema">): SchemaStep[] {
  return schema.flatMap(({ steps }) => steps);
}

export function changeCount({ runs }: Pick<TypedBlock<unknown>, "runs">): number {
  return runs.reduce((sum, { changes }) => sum + changes.length, 0);
}

/** Two types with the same shape can share an Arrow file or stream. */
export const shapeText = memo((type: ShownType): string =>
  JSON.stringify(type, (key, value: unknown) => (key === "index" ? undefined : value)),
);

/** The image of rows that have just its columns, in the order of `fieldsOf`. */
export function numbered(image: Readonly<Record<keyof ShownImage, readonly Omit<ShownField, "index">[]>>): ShownImage {
  const { endpoints, properties } = image;
  return {
    endpoints: endpoints.map((field, index) => ({ ...field, index })),
    properties: properties.map((field, index) => ({ ...field, index: endpoints.length + index })),
  };
}

export function endpointsOf(kind: EntityKind): Omit<ShownField, "index">[] {
  return (kind === "edge" ? ["from", "to"] : []).map((name) => ({ name, type: STRING, required: true }));
}
