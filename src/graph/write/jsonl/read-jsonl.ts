/** JSONL into a load, with the batches of a file that has typed columns. */
import { type Bytes, wholeLines } from "../../../../feed/values/text-lines.js";
import type { Intake } from "../intake.js";
import { BatchedJsonl } from "../row-batches.js";
import { TypedReader } from "../typed-reader.js";
import { LineReader } from "./line-reader.js";
import { ReadAhead } from "./read-ahead.js";

export async function readJsonl(input: Bytes, intake: Intake): Promise<void> {
  const text = new ReadAhead(new LineReader(intake));
  const bytes = input instanceof BatchedJsonl ? untypedRest(input, intake, text) : input;
  try {
    for await (const piece of wholeLines(bytes, () => text.nextLine())) await text.add(piece);
  } finally {
    // Also when the input has failed, since the lines before that may hold the first fault.
    await text.end();
  }
}

/** Brings into the load the rows that need no parsing, and gives the JSONL of all others in their turn. */
async function* untypedRest({ parts }: BatchedJsonl, intake: Intake, text: ReadAhead): AsyncGenerator<Buffer> {
  let typed: TypedReader | undefined;
  for await (const part of parts) {
    if ("jsonl" in part) {
      typed ??= TypedReader.of(part, intake, text);
      const taken = (await typed?.read(part)) ?? 0;
      if (taken < part.length) yield* part.jsonl(taken);
    } else {
      await typed?.flush();
      yield part;
    }
  }
  await typed?.flush();
}
