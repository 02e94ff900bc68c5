/** `--format arrow` or `parquet` for a snapshot: a file of rows for each type, named `<kind>.<Type>.<format>`. */
import { rename } from "node:fs/promises";
import { join } from "node:path";
import { sync } from "../../../connectors/objects/durable-files.js";
import { fileError } from "../../../connectors/objects/file-error.js";
import { changeCount } from "../../../feed/blocks.js";
import { commitMetadata, rowColumns } from "../../../feed/encode/arrow-columns.js";
import type { Feed } from "../../../feed/feed.js";
import { type BaselineRequest, requireTypes } from "../../../feed/paging/baseline.js";
import { MAX_LIMIT } from "../../../feed/paging/page-packer.js";
import { continuing } from "../../../feed/paging/whole-snapshot.js";
import { blockPagesOf } from "../../../feed/subscription.js";
import type { Handshake } from "../../../feed/wire.js";
import { typesOf } from "../../client/api.js";
import type { FileOutput } from "../options.js";
import { ProgressLine } from "../progress.js";
import type { Target } from "../target.js";
import { fileStem, prepareFolder, TypeFile } from "./type-file.js";

/** Files of the same names are replaced, but only once all of the new ones are whole. */
export async function writeRowFiles(
  feed: Feed,
  request: BaselineRequest,
  output: FileOutput,
  progress: ProgressLine | undefined,
): Promise<Handshake & { readonly files: readonly string[] }> {
  const { folder, format } = output;
  await prepareFolder(folder);
  const files = new Map<string, { readonly file: TypeFile; readonly path: string }>();
  const names = new Set<string>();
  let handshake = { snapshot_commit_id: "", resume_cursor: "" };
  try {
    for await (const page of blockPagesOf((page_token) =>
      feed.snapshot({ ...request, page_token, limit: MAX_LIMIT }),
    )) {
      const { block, types, cursor } = files.size > 0 ? continuing(page) : page;
      handshake = { snapshot_commit_id: block.cause.graph_commit_id, resume_cursor: cursor };
      for (const type of types) {
        let name = fileStem(type);
        for (let count = 2; names.has(name.toLowerCase()); count++) name = `${fileStem(type)}.${count}`;
        names.add(name.toLowerCase());
        const file = await TypeFile.create(output, "rows", type, commitMetadata(block));
        files.set(type.id, { file, path: join(folder, `${name}.${format}`) });
      }
      for (const run of block.runs) {
        const file = files.get(run.type.id)?.file;
        if (file === undefined) throw new TypeError("a snapshot has rows of a type that it does not list");
        for (const columns of rowColumns(run, file.content.batchRows)) await file.content.add(columns);
      }
      progress?.add(changeCount(block), "rows");
    }
    for (const { file } of files.values()) await file.finish(await file.content.mark());
    for (const { file, path } of files.values())
      await rename(file.path, path).catch((error: unknown) => Promise.reject(fileError("write", path, error)));
    await sync(folder);
  } finally {
    progress?.clear();
    for (const { file } of files.values()) await file.close();
  }
  return { ...handshake, files: Array.from(files.values(), ({ path }) => path) };
}

/** Unlike a baseline, an export refuses a type that does not exist. */
export async function exportRowFiles(
  target: Target,
  request: BaselineRequest,
  output: FileOutput,
  progress: ProgressLine | undefined,
): Promise<readonly string[]> {
  if (request.type !== undefined) requireTypes(request.type, typesOf(await target.graph.snapshot(request.branch)));
  return (await writeRowFiles(await target.feed(), request, output, progress)).files;
}
