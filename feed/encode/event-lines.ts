/** A block as NDJSON: a line for its schema steps, and one for each change. */
import { type ShownChange, stepsOf, type TypedBlock } from "../blocks.js";
import { item } from "../item.js";
import { type JsonBytes, Literal } from "../values/json-bytes.js";
import { eventEnding, schemaEvent } from "../wire.js";
import { changeJsonOf } from "./change-json.js";

export type PrintedBlock = Pick<TypedBlock<ShownChange>, "cause" | "continues" | "schema" | "runs">;

/** `ends` says that no later page has more of the block, so that its last change here is the commit's last. */
export function writeEventLines(out: JsonBytes, block: PrintedBlock, ends: boolean): void {
  const { cause, runs } = block;
  if (block.schema.length > 0 && !block.continues) out.json(`${schemaEvent(cause, stepsOf(block))}\n`);
  const lastRun = ends ? runs.findLast(({ changes }) => changes.length > 0) : undefined;
  let ending: Literal | undefined;
  for (const run of runs) {
    const { changes } = run;
    const json = changeJsonOf(run.type);
    const usual = changes.length - (run === lastRun ? 1 : 0);
    if (usual > 0) json.writeAll(out, changes, usual, (ending ??= new Literal(`${eventEnding(cause, false)}\n`)));
    if (run !== lastRun) continue;
    json.writeMembers(out, item(changes, usual));
    out.json(`${eventEnding(cause, true)}\n`);
  }
}
