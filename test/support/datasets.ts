import { LocalStore } from "../../connectors/objects/local-store.js";
import { CHECKSUMS_VERSION, fileSums, tableOf } from "../../src/graph/store/checksums.js";
import { DatasetBytes } from "../../src/graph/store/dataset-bytes.js";
import { VerifiedFiles } from "../../src/graph/store/verified-files.js";

/** A dataset that is no part of a graph, with the checksums that its files have now, or with only their sizes. */
export async function datasetIn(folder: string, name: string, version: number, checked = false) {
  const bytes = new DatasetBytes(new LocalStore(folder), `${name}.lance`);
  const [files, table] = [[], []];
  for (const [file, size] of await bytes.sizes()) {
    const { crc, blocks } = await fileSums(bytes.pieces({ name: file, bytes: size }));
    files.push(checked ? [file, size, crc] : [file, size]);
    table.push(blocks);
  }
  const header = { files, checksums: checked ? CHECKSUMS_VERSION : undefined };
  return { name, version, files: new VerifiedFiles(bytes, { header, payload: tableOf(table) }) };
}
