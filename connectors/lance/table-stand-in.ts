/**
 * LanceDB opens a table only by a plain name that ends in `.lance`, and only after reading its newest version. A
 * stand-in gets round both: a temporary table of one manifest, which names the real table's files where they are.
 */
import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import type { Table } from "@lancedb/lancedb";
import { GraphfeedError } from "../../feed/errors.js";
import { asNoSpace, isNoSpace } from "../objects/no-space.js";
import { isS3, s3Place } from "../objects/s3-address.js";
import type { Manifest } from "./format/manifest.js";
import { standIn } from "./format/rewritten-manifest.js";
import { connectTo } from "./library.js";
import { manifestName } from "./version-index.js";

const NAME = "stand-in";

/**
 * The stand-in is removed once Lance has read it. Lance holds its list of indexes only in a cache, so a handle
 * `withIndexes` may later miss a file, and must serve only reads that can be made again without it.
 */
export async function openStandIn(root: string, manifest: Manifest, withIndexes: boolean): Promise<Table> {
  const bytes = standIn(manifest, urlOf(root), withIndexes);
  const folder = await mkdtemp(join(tmpdir(), "graphfeed-")).catch(refuseWrite);
  try {
    const versions = join(folder, `${NAME}.lance`, "_versions");
    await mkdir(versions, { recursive: true }).catch(refuseWrite);
    await writeFile(join(versions, manifestName(manifest.version)), bytes).catch(refuseWrite);
    const table = await (await connectTo(folder, root)).openTable(NAME);
    // Asking for any index makes Lance read the list.
    if (withIndexes) await table.indexStats(NAME);
    return table;
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}

function urlOf(root: string): string {
  if (!isS3(root)) return pathToFileURL(root).href;
  const { bucket, prefix } = s3Place(root);
  return `s3://${bucket}/${prefix.split("/").map(encodeURIComponent).join("/")}`;
}

function refuseWrite(cause: unknown): never {
  if (isNoSpace(cause)) throw asNoSpace(cause, tmpdir());
  const message = "reading this table takes a small file in the temporary folder (TMPDIR), which cannot be written";
  throw new GraphfeedError("service_unavailable", message, { reason: "no_temporary_folder" }, { cause });
}
