/**
 * JSONL into a load. Most lines differ from an earlier one only in their values. Those are read straight from their
 * bytes into columns. Any other line, and any with a fault, goes to the general reader, which alone refuses.
 */
import { MAX_RECORD_VALUES } from "../../../../feed/values/json-reader.js";
import { type Bytes, wholeLines, withoutBom } from "../../../../feed/values/text-lines.js";
import type { Intake } from "../intake.js";
import { lineRecord } from "../json-records.js";
import { LineShapes } from "./line-shapes.js";
import { type RecordPlan, planOf } from "./record-plan.js";

const [LF, CR] = [0x0a, 0x0d];
/** Learning a shape costs about as much as it saves on this many lines. */
const LINES_BEFORE_LEARNING = 3;

export async function readJsonl(input: Bytes, intake: Intake): Promise<void> {
  const shapes = new LineShapes<RecordPlan>();
  let line = 1;

  function readPiece(bytes: Buffer): void {
    shapes.open(bytes);
    const mayHoldTooMany = bytes.length > MAX_RECORD_VALUES;
    const hasCr = bytes.includes(CR);
    for (let start = 0; start < bytes.length; line++) {
      let end: number;
      if (!mayHoldTooMany && shapes.match(start)?.append(shapes.values, line) === true) {
        end = shapes.end;
      } else {
        end = hasCr ? start : bytes.indexOf(LF, start);
        while (hasCr && end < bytes.length && bytes[end] !== LF && bytes[end] !== CR) end++;
        if (end < 0) end = bytes.length;
        readLine(withoutBom(bytes.toString(undefined, start, end)));
      }
      start = end + (bytes[end] === CR && bytes[end + 1] === LF ? 2 : 1);
    }
  }

  function readLine(text: string): void {
    const json = lineRecord(line, text);
    const record = json && intake.add(json);
    if (record === undefined || line <= LINES_BEFORE_LEARNING || !shapes.mayLearn()) return;
    const planned = planOf(text, record, intake.of(record.type));
    if (planned !== undefined) shapes.learn(planned.texts, planned.plan);
  }

  for await (const bytes of wholeLines(input, () => line)) {
    readPiece(bytes);
    await intake.endBatch();
  }
}
