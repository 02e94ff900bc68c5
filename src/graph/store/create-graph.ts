import type { ObjectStore } from "../../../connectors/objects/object-store.js";
import { GraphfeedError } from "../../../feed/errors.js";
import { MAIN } from "../../../feed/wire.js";
import { identify } from "../schema/catalog.js";
import type { SchemaDefinition } from "../schema/definition.js";
import { MARKER } from "./frame.js";
import { GraphStore } from "./graph-store.js";
import { formatOf, NEW_MARKER } from "./marker.js";
import { newId } from "./new-id.js";

export interface NewGraph {
  readonly source: string;
  readonly definition: SchemaDefinition;
  readonly actor?: string | undefined;
  /** Allows a folder that holds other files. It never replaces a graph. */
  readonly force?: boolean | undefined;
}

/** A graph exists once main's first slot does, so an interrupted creation can be repeated, and a race has one winner. */
export async function createGraph(objects: ObjectStore, { source, definition, actor, force }: NewGraph): Promise<void> {
  const place = objects.locate("");
  const taken = new GraphfeedError("conflict", `${place} is a graph already; init never replaces one`);
  const store = new GraphStore(objects);
  // The marker is the first file that a rival writes, so looking for it second tells its files from a stranger's.
  const hasFiles = force !== true && (await objects.list("")).some((name) => name !== MARKER && name !== "lost+found");
  const marked = (await formatOf(objects)) !== undefined;
  if ((await store.branches.newest(MAIN)) !== undefined) throw taken;
  if (hasFiles && !marked) {
    throw new GraphfeedError(
      "conflict",
      `${place} is not empty; choose a new folder, or pass --force to use it anyway`,
    );
  }

  const [graph, schemaId, id] = [newId(), newId(), newId()];
  const schema = identify(graph, source, definition);
  await objects.create(MARKER, NEW_MARKER);
  await store.commits.writeSchema(schemaId, schema);
  await store.commits.write({
    id,
    kind: "published",
    branch: MAIN,
    life: 0,
    slot: 0,
    depth: 0,
    actor,
    time: Date.now() * 1000,
    schema: schemaId,
    pins: schema.types.map((type) => [type.key, id, 0, 1]),
    changes: [],
  });
  if ((await store.branches.create(graph, MAIN, id)) === undefined) throw taken;
}

export async function openGraphStore(objects: ObjectStore): Promise<GraphStore> {
  const store = new GraphStore(objects);
  if ((await formatOf(objects)) === undefined || (await store.branches.newest(MAIN)) === undefined) {
    const place = objects.locate("");
    const way = /\.lance\/?$/.test(place)
      ? "name a LanceDB table with --lancedb <its folder> --table <its name>"
      : "make one with: graphfeed init --schema <file> <folder>";
    throw new GraphfeedError("not_found", `there is no graph at ${place}; ${way}`);
  }
  return store;
}
