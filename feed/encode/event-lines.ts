/** Blocks as NDJSON: a line for a block's schema steps, and one for each change. */
import { stepsOf, type TypedBlock } from "../blocks.js";
import { item } from "../item.js";
import { type JsonBytes, Literal } from "../values/json-bytes.js";
import { eventEnding, schemaEvent } from "../wire.js";
import { changeJsonOf } from "./change-json.js";

/** Text is handed over in pieces of about this size, which stay in the processor's cache. */
const PIECE_BYTES = 256 << 10;

/**
 * Pauses whenever `out` holds a piece, which the caller may take. `unfinished` says that the last block goes on in the
 * next page, so that none of its changes here is the commit's last.
 */
export function* writeEventLines(out: JsonBytes, blocks: readonly TypedBlock[], unfinished: boolean): Generator<void> {
  for (const block of blocks) {
    const { cause, runs } = block;
    if (block.schema.length > 0 && !block.continues) out.json(`${schemaEvent(cause, stepsOf(block))}\n`);
    const ends = !unfinished || block !== blocks.at(-1);
    const lastRun = ends ? runs.findLast(({ changes }) => changes.length > 0) : undefined;
    let ending: Literal | undefined;
    for (const run of runs) {
      const { changes } = run;
      const json = changeJsonOf(run.type);
      const usual = changes.length - (run === lastRun ? 1 : 0);
      for (let next = 0; next < usual;) {
        ending ??= new Literal(`${eventEnding(cause, false)}\n`);
        next = json.writeSome(out, changes, next, usual, ending, out.length + PIECE_BYTES);
        if (out.length >= PIECE_BYTES) yield;
      }
      if (run !== lastRun) continue;
      json.writeMembers(out, item(changes, usual));
      out.json(`${eventEnding(cause, true)}\n`);
    }
  }
}
