/** The file that says that a folder is a graph, and of which format. */
import type { ObjectStore } from "../../../connectors/objects/object-store.js";
import { damagedStore, FORMAT, MARKER, newerFormat, PACKED_FORMAT } from "./frame.js";

export const NEW_MARKER = Buffer.from(`${JSON.stringify({ graphfeed: "graph", format: PACKED_FORMAT })}\n`);

/** Undefined where there is no marker. */
export async function formatOf(objects: ObjectStore): Promise<number | undefined> {
  const bytes = await objects.read(MARKER);
  if (bytes === undefined) return undefined;
  const format = Number(/"format":\s*(\d+)/.exec(bytes.toString())?.[1]);
  if (format > PACKED_FORMAT) throw newerFormat(format, PACKED_FORMAT);
  if (format !== FORMAT && format !== PACKED_FORMAT) throw damagedStore(`${MARKER} does not give a format`, MARKER);
  return format;
}
