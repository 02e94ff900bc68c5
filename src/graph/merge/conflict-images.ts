/** What a merge's conflicts look like at the base and on both sides. */
import { compareIds } from "../../../feed/changes/order.js";
import { ImageJson } from "../../../feed/encode/change-json.js";
import type { MergeConflict, MergeImages } from "../../../feed/errors.js";
import { item } from "../../../feed/item.js";
import { RowView } from "../../../feed/view/view.js";
import type { GraphType } from "../schema/catalog.js";
import { endpointOf } from "../write/endpoint-checks.js";
import { bothSides, type ThreeWay } from "./classify.js";
import { DISPUTED } from "./virtual-base.js";

const IMAGES_AT_ONCE = 512;
/** Of the edges that break a node's `@card`, for each side. */
const EDGES_OF_A_SIDE = 10;

export interface Entity {
  readonly type: GraphType;
  readonly id: string;
}

export interface ListedConflict {
  readonly conflict: MergeConflict;
  /** The type whose rule is broken. */
  readonly type: GraphType;
  /** The entity that the conflict names. For `@card` it is the node, and of another type. */
  readonly subject: Entity;
  /** The entity that it clashes with, if that is a single one. */
  readonly rival?: Entity | undefined;
}

/**
 * Adds each entity's three images, but no base image where the bases disagree. An error body passes through ordinary
 * JSON, so 64-bit integers are quoted, or the whole image is.
 */
export async function withImages(
  listed: readonly ListedConflict[],
  ways: readonly ThreeWay[],
  asText: boolean,
): Promise<MergeConflict[]> {
  const rivals = new Map(listed.map((entry) => [entry, entry.rival ? [entry.rival] : []]));
  for (const way of ways) {
    const overCounted = listed.filter(
      ({ conflict, type }) => conflict.kind === "cardinality_violation" && type.key === way.reader.type.key,
    );
    if (overCounted.length === 0) continue;
    const edges = await movedEdges(way, new Set(overCounted.map(({ subject }) => subject.id)));
    for (const entry of overCounted) rivals.set(entry, edges.get(entry.subject.id) ?? []);
  }

  const entities = [...rivals].flatMap(([{ subject }, others]) => [subject, ...others]);
  const images = new Map<string, Map<string, MergeImages>>();
  for (const way of ways) {
    const { key } = way.reader.type;
    const ids = new Set(entities.flatMap(({ type, id }) => (type.key === key ? id : [])));
    if (ids.size > 0) images.set(key, await imagesOf(way, [...ids].sort(compareIds), asText));
  }
  const shown = ({ type, id }: Entity): MergeImages | undefined => images.get(type.key)?.get(id);
  return Array.from(rivals, ([{ conflict, subject }, others]) => {
    const clashes_with = others.map((other) => ({
      entity_kind: other.type.kind,
      type_name: other.type.name,
      entity_id: other.id,
      ...shown(other),
    }));
    return { ...conflict, ...shown(subject), ...(others.length > 0 && { clashes_with }) };
  });
}

/** For each of these nodes, the edges that one side gave it or took from it. */
async function movedEdges(way: ThreeWay, nodes: ReadonlySet<string>): Promise<Map<string, Entity[]>> {
  const { type } = way.reader;
  const from = item(type.endpoints, 0);
  const found = new Map(Array.from(nodes, (node) => [node, { source: [] as Entity[], target: [] as Entity[] }]));
  for await (const batch of await bothSides(way)) {
    for (const sides of batch) {
      const side = sides.source === undefined ? "target" : "source";
      const [before, after] = [sides[side]?.before, sides[side]?.after].map((row) => row && endpointOf(row, from));
      if (before === after) continue;
      for (const node of [before, after]) {
        const edges = node === undefined ? undefined : found.get(node)?.[side];
        if (edges !== undefined && edges.length < EDGES_OF_A_SIDE) edges.push({ type, id: sides.id });
      }
    }
  }
  return new Map(Array.from(found, ([node, { source, target }]) => [node, [...source, ...target]]));
}

/** The ids must be sorted. */
async function imagesOf(way: ThreeWay, ids: readonly string[], asText: boolean): Promise<Map<string, MergeImages>> {
  const { reader } = way;
  const view = new RowView(reader.type, new Set(), asText ? { digestsVectors: true } : { quotesInt64: true });
  const writer = new ImageJson(view.image);
  const images = new Map<string, MergeImages>();
  for (let start = 0; start < ids.length; start += IMAGES_AT_ONCE) {
    const part = ids.slice(start, start + IMAGES_AT_ONCE);
    for (const side of ["base", "source", "target"] as const) {
      const rows = side === "base" ? await way.base.rows(part) : await reader.lookup(way[side], part);
      for (const [at, id] of part.entries()) {
        const row = rows[at];
        if (row === DISPUTED) continue;
        const text = row === undefined ? null : writer.image(item(view.show([row]), 0));
        const image: unknown = asText || text === null ? text : JSON.parse(text);
        images.set(id, { ...images.get(id), [side]: image });
      }
    }
  }
  return images;
}
