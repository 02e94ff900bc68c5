/**
 * Lines of JSONL into a load. Most lines differ from an earlier one only in their values. Those are read straight from
 * their bytes into columns. Any other line, and any with a fault, goes to the general reader, which alone refuses.
 */
import { MAX_RECORD_VALUES } from "../../../../feed/values/json-reader.js";
import { withoutBom } from "../../../../feed/values/text-lines.js";
import type { Intake } from "../intake.js";
import { lineRecord } from "../json-records.js";
import { LineShapes } from "./line-shapes.js";
import { type RecordPlan, planOf } from "./record-plan.js";

const [LF, CR] = [0x0a, 0x0d];
/** Learning a shape costs about as much as it saves on this many lines. */
const LINES_BEFORE_LEARNING = 3;

export class LineReader {
  /** The number of the next line. */
  line = 1;
  private readonly shapes = new LineShapes<RecordPlan>();

  constructor(readonly intake: Intake) {}

  /** A piece that `wholeLines` gave. */
  read(bytes: Buffer): void {
    const { shapes } = this;
    shapes.open(bytes);
    const mayHoldTooMany = bytes.length > MAX_RECORD_VALUES;
    const hasCr = bytes.includes(CR);
    for (let start = 0; start < bytes.length; this.line++) {
      let end: number;
      if (!mayHoldTooMany && shapes.match(start)?.append(shapes.values, this.line) === true) {
        end = shapes.end;
      } else {
        end = hasCr ? start : bytes.indexOf(LF, start);
        while (hasCr && end < bytes.length && bytes[end] !== LF && bytes[end] !== CR) end++;
        if (end < 0) end = bytes.length;
        this.readText(withoutBom(bytes.toString(undefined, start, end)));
      }
      start = end + (bytes[end] === CR && bytes[end + 1] === LF ? 2 : 1);
    }
  }

  private readText(text: string): void {
    const { intake, shapes, line } = this;
    const json = lineRecord(line, text);
    const record = json && intake.add(json);
    if (record === undefined || line <= LINES_BEFORE_LEARNING || !shapes.mayLearn()) return;
    const planned = planOf(text, record, intake.of(record.type));
    if (planned !== undefined) shapes.learn(planned.texts, planned.plan);
  }
}
