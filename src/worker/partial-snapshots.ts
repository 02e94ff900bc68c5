/** Snapshots at the commit that a sink has reached: of a type that it has gained, or whose records no longer fit its schema. */
import type { SnapshotPage, TypeSteps } from "../../feed/blocks.js";
import { bearsOnKey } from "../../feed/encode/record-layout.js";
import type { Feed } from "../../feed/feed.js";
import { isOwnToken, refiltered, snapshotTokenOf } from "../../feed/paging/token.js";
import { Filter } from "../../feed/view/filter.js";
import { qualifiedName } from "../../feed/wire.js";
import { newId } from "../graph/store/new-id.js";
import type { Checkpoint, SnapshotCheckpoint } from "./checkpoint.js";
import { requireKnownTypes, type Subscription } from "./subscription.js";

export type SnapshotScope = Pick<SnapshotCheckpoint, "types" | "formers" | "resync">;

/** A server that gives only its head's rows takes the cursor as the one that the snapshot replaces. */
export function snapshotAtCursor(cursor: string, scope: SnapshotScope): SnapshotCheckpoint {
  const position = { page_token: isOwnToken(cursor) ? snapshotTokenOf(cursor) : undefined, replaces: cursor };
  return { phase: "snapshot", snapshot: newId(), counts: [], ...position, ...scope };
}

/** A page of a checkpoint's snapshot. Its tokens and its cursor are those of the sink's whole filter. */
export async function snapshotPageOf(
  { feed, scope }: Pick<Subscription, "scope"> & { readonly feed: Feed },
  { types, replaces: cursor }: SnapshotCheckpoint,
  page_token: string | undefined,
  limit: number,
): Promise<SnapshotPage> {
  if (types === undefined || page_token === undefined) return feed.snapshot({ ...scope, page_token, cursor, limit });
  const [whole, part] = [new Filter(scope), new Filter({ ...scope, type: types })];
  const page = await feed.snapshot({
    ...scope,
    type: types,
    page_token: refiltered(page_token, whole, part) ?? page_token,
    limit,
  });
  const widened = (token: string): string => refiltered(token, part, whole) ?? token;
  // The source adds the types that the filter has followed through a rename.
  const runs = page.block.runs.filter(({ type }) => part.takesType(type));
  return {
    ...page,
    block: { ...page.block, runs },
    types: page.types.filter((type) => part.takesType(type)),
    cursor: widened(page.cursor),
    next_page_token: page.next_page_token && widened(page.next_page_token),
  };
}

/** What has to be sent again after a commit's schema steps. Consumers that read markers follow a property's steps themselves. */
export function resyncAfter(schema: readonly TypeSteps[], hasMarkers: boolean): SnapshotScope | undefined {
  const formers = schema.flatMap(({ steps }) =>
    steps.flatMap((step) =>
      step.kind === "rename_type" ? qualifiedName({ kind: step.type_kind, name: step.from }) : [],
    ),
  );
  const needs = schema.flatMap((stepped) => {
    const need = needOf(stepped, formers, hasMarkers);
    return need === undefined ? [] : { name: stepped.type.name, need };
  });
  if (needs.length === 0) return undefined;
  const resync = needs.every(({ need }) => need === "held") ? "held" : "instead";
  return { types: needs.map(({ name }) => name), formers, resync };
}

function needOf({ type, steps }: TypeSteps, formers: readonly string[], hasMarkers: boolean): SnapshotScope["resync"] {
  if (steps.some(({ kind }) => kind === "rename_type") || formers.includes(qualifiedName(type))) return "instead";
  if (hasMarkers) return undefined;
  const touched = steps.flatMap((step) =>
    step.kind === "rename_property" ? [step.from, step.to] : "property_name" in step ? step.property_name : [],
  );
  if (touched.some(bearsOnKey)) return "instead";
  return steps.some(({ kind }) => kind === "rename_property" || kind === "drop_property") ? "held" : undefined;
}

/** If types have been added to the sink's filter since the checkpoint, and nothing else has changed: a snapshot of those. */
export async function snapshotOfAddedTypes(
  { scope, positions, format, types: typesAtHead }: Subscription,
  checkpoint: Checkpoint,
): Promise<SnapshotCheckpoint | undefined> {
  const [before, now = []] = [checkpoint.filter_types, scope.type];
  if (format === undefined || before === undefined || checkpoint.phase !== "stream" || !isOwnToken(checkpoint.cursor))
    return undefined;
  const [narrow, wide] = [new Filter({ ...scope, type: before }), new Filter(scope)];
  const isWider = narrow.binding !== wide.binding && (now.length === 0 || before.every((name) => now.includes(name)));
  const cursor = isWider ? refiltered(checkpoint.cursor, narrow, wide) : undefined;
  if (cursor === undefined || !(await positions.readsAnyCommit(scope.branch))) return undefined;
  const known = (await typesAtHead?.()) ?? [];
  const types = (now.length > 0 ? now : known.map(({ name }) => name)).filter((name) => !before.includes(name));
  requireKnownTypes({ type: types }, known);
  return {
    ...snapshotAtCursor(cursor, { types: types.length > 0 ? types : before, resync: "instead" }),
    commit: checkpoint.commit,
  };
}

/** The checkpoint as it is stored. */
export function withFilterTypes({ scope, format }: Subscription, checkpoint: Checkpoint): Checkpoint {
  return { ...checkpoint, filter_types: format && scope.type?.length ? scope.type : undefined };
}
