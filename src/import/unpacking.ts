import { isAscii } from "node:buffer";
import { pipeline } from "node:stream/promises";
import { createGunzip } from "node:zlib";
import { badRequest, type GraphfeedError, quote } from "../../feed/errors.js";
import type { ByteStream } from "../../feed/values/byte-stream.js";

/** A refusal of the whole file. Its details make the command put the file's name first. */
export function fileFault(cause: string): GraphfeedError {
  return badRequest(cause, { input_error: { line: 1 } });
}

export async function* gunzipped(input: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  const gunzip = createGunzip({ chunkSize: 256 << 10 });
  let [read, filled] = [0, 0];
  async function* measured(): AsyncGenerator<Buffer> {
    for await (const chunk of input) {
      const last = chunk.findLastIndex((byte) => byte !== 0);
      if (last >= 0) filled = read + last + 1;
      read += chunk.length;
      yield chunk;
    }
  }
  const chunks = measured();
  // With no `return`, the pipeline leaves the rest to be read. A failure on either side is reported by `yield*`.
  pipeline({ [Symbol.asyncIterator]: () => ({ next: () => chunks.next() }) }, gunzip).catch(() => undefined);
  try {
    yield* gunzip;
  } catch (error) {
    if (!(error instanceof Error && "code" in error && String(error.code).startsWith("Z_"))) throw error;
    throw fileFault(`the gzip file is cut short or damaged (${error.message})`);
  }
  // zlib takes a zero after a member for padding, and drops all that follows it.
  const used = gunzip.bytesWritten;
  while (filled <= used) if ((await chunks.next()).done === true && filled <= used) return;
  throw fileFault("the gzip file is damaged: more follows the zeros at its end");
}

/** From the encoding that `label` names. A byte-order mark knows better than a flag. */
export async function* inUtf8(input: ByteStream, label: string): AsyncGenerator<Buffer> {
  const decoder = decoderOf(label);
  if (decoder.encoding === "utf-8" || /^(efbbbf|fffe|feff)/.test((await input.peek(3)).toString("hex"))) {
    yield* input;
    return;
  }
  const utf8 = new TextDecoder("utf-8", { fatal: true });
  let [ascii, alsoUtf8] = [true, !decoder.encoding.startsWith("utf-16")];
  const transcode = (chunk?: Buffer): Buffer => {
    ascii &&= chunk === undefined || isAscii(chunk);
    alsoUtf8 &&= decoded(utf8, chunk) !== undefined;
    const text = decoded(decoder, chunk);
    if (text === undefined) throw fileFault(`the file is not valid ${decoder.encoding}; check --encoding`);
    return Buffer.from(text);
  };
  for await (const chunk of input) yield transcode(chunk);
  yield transcode();
  // Any bytes are valid Windows-1252, so an export that moved to UTF-8 would change every "é" to "Ã©" in silence.
  if (alsoUtf8 && !ascii) throw fileFault(`the file is UTF-8, not ${decoder.encoding}; leave out --encoding`);
}

type Decoder = InstanceType<typeof TextDecoder>;

function decoderOf(label: string): Decoder {
  try {
    return new TextDecoder(label, { fatal: true });
  } catch {
    throw badRequest(
      `there is no encoding ${quote(label)}; some are windows-1252, iso-8859-2, macintosh, shift_jis and gbk`,
    );
  }
}

/** Without a chunk it ends the text. Outside a stream, Node 20 would take Windows-1252 for Latin-1 and lose "€". */
function decoded(decoder: Decoder, chunk: Buffer | undefined): string | undefined {
  try {
    return decoder.decode(chunk, { stream: chunk !== undefined });
  } catch {
    return undefined;
  }
}
