/** `sink preview`, printed as a diff is. */
import { stepsOf } from "../../feed/blocks.js";
import { changeJsonOf } from "../../feed/encode/change-json.js";
import type { Deployment } from "../app/deployment.js";
import { ConfiguredSink } from "../worker/configured-sink.js";
import { previewMerge } from "../worker/preview-merge.js";
import { BlockPrinter } from "./block-printer.js";
import { print } from "./output.js";

export async function printPreview(deployment: Deployment, name: string, branch: string, json: boolean): Promise<void> {
  const preview = await previewMerge(new ConfiguredSink(deployment, name), branch);
  const printer = new BlockPrinter(json ? "json" : "text");
  const ends = { from_commit_id: preview.targetCommitId, to_commit_id: preview.sourceCommitId };
  let page = { ...ends, ...(preview.schema.length > 0 && { schema: stepsOf(preview) }), changes: [] as string[] };
  // Each page is held back until the next is there, since the printer must know which is the last.
  for await (const { type, changes } of preview.runs) {
    if (page.changes.length > 0) {
      await print(printer.jsonPage(page, true));
      page = { ...ends, changes: [] };
    }
    page.changes = changes.map((change) => changeJsonOf(type).pack(change));
  }
  await print(printer.jsonPage(page, false));
  if (json) await print("\n");
}
