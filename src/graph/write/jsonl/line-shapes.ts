import { viewOf } from "../../../../feed/values/column.js";
import { LineValues, MOST_VALUES } from "./line-values.js";

const MOST_BYTES = 1 << 20;
const MOST_BRANCHES = 64;
/** Past this many lessons, a file must repay each with this many matches. */
const FREE_LESSONS = 64;

/** The text between two values, and what has been seen to follow it: after the next value, or at the end of the line. */
interface Step<Plan> {
  readonly text: Buffer;
  readonly length: number;
  /** The text in eights, of which the last may overlap. No eight bytes of JSON are a zero or a NaN, so equal numbers mean equal bytes. */
  readonly words: Float64Array;
  readonly next: Step<Plan>[];
  readonly plan: Plan | undefined;
}

/** The lines seen so far with their values cut out, as a tree. */
export class LineShapes<Plan> {
  /** Of the line that matched last. */
  values = new LineValues(0);
  end = 0;
  private readonly first: Step<Plan>[] = [];
  private bytes = 0;
  private lessons = 0;
  private matches = 0;

  /** The next lines are in these bytes. */
  open(bytes: Buffer): void {
    this.values.bytes = bytes;
    this.values.view = viewOf(bytes);
  }

  match(start: number): Plan | undefined {
    const { values } = this;
    let at = start;
    for (let steps = this.first, index = 0; ; index++) {
      const step = this.stepAt(steps, at);
      if (step === undefined) return undefined;
      at += step.length;
      if (step.plan !== undefined) {
        this.end = at;
        this.matches++;
        return step.plan;
      }
      at = values.scan(index, at);
      steps = step.next;
    }
  }

  mayLearn(): boolean {
    if (this.bytes > MOST_BYTES || this.lessons > FREE_LESSONS + this.matches / FREE_LESSONS) return false;
    this.lessons++;
    return true;
  }

  /** `texts` is what stands before each value, and after the last. */
  learn(texts: readonly string[], plan: Plan): void {
    if (texts.length > MOST_VALUES) return;
    if (texts.length > this.values.size)
      this.values = Object.assign(new LineValues(texts.length), { bytes: this.values.bytes, view: this.values.view });
    let steps = this.first;
    for (const [index, text] of texts.map((part) => Buffer.from(part)).entries()) {
      const last = index === texts.length - 1;
      let step = steps.find((known) => known.text.equals(text) && (known.plan !== undefined) === last);
      if (step === undefined) {
        if (steps.length >= MOST_BRANCHES) return;
        const { length } = text;
        const words = Float64Array.from({ length: length < 8 ? 0 : Math.ceil(length / 8) }, (_, word) =>
          text.readDoubleLE(Math.min(8 * word, length - 8)),
        );
        steps.push((step = { text, length, words, next: [], plan: last ? plan : undefined }));
        steps.sort((a, b) => b.text.length - a.text.length);
        this.bytes += 2 * text.length + 256;
      }
      steps = step.next;
    }
  }

  private stepAt(steps: readonly Step<Plan>[], start: number): Step<Plan> | undefined {
    const { bytes, view } = this.values;
    for (let index = 0; index < steps.length; index++) {
      const step = steps[index];
      if (step === undefined) break;
      const { text, length, words } = step;
      const end = start + length;
      if (end > bytes.length) continue;
      let at = start;
      if (length < 8) {
        while (at < end && bytes[at] === text[at - start]) at++;
        if (at < end) continue;
      } else {
        let word = 0;
        for (; at < end - 8 && view.getFloat64(at, true) === words[word]; at += 8) word++;
        if (at < end - 8 || view.getFloat64(end - 8, true) !== words[word]) continue;
      }
      if (step.plan === undefined || end === bytes.length || bytes[end] === 0x0a || bytes[end] === 0x0d) return step;
    }
    return undefined;
  }
}
