/** Text files as people save them: UTF-8 or UTF-16, with or without a BOM, with any of the three line endings. */
import { isUtf8 } from "node:buffer";
import { badRequest, type GraphfeedError, overLimit } from "../errors.js";
import { Arena, freshBytes, joinBytes } from "./arena.js";
import { notText } from "./file-kinds.js";

const MAX_LINE_BYTES = 128 << 20;
const LF = 0x0a;
const CR = 0x0d;
/** A caller may hand over a whole file at once. */
const PIECE_BYTES = 256 << 10;
const SNIFFED_BYTES = 4;

export type Bytes = AsyncIterable<Uint8Array> | Iterable<Uint8Array>;

/** The number of the next line. A reader that reads ahead may first have to catch up, and may then throw an earlier fault. */
type NextLine = () => number | Promise<number>;

export async function decodeText(bytes: Uint8Array): Promise<string> {
  const lines: string[] = [];
  for await (const piece of wholeLines([bytes], () => lines.length + 1))
    for (const line of piece.toString().split(/(?<=\n|\r(?!\n))/)) lines.push(withoutBom(line));
  return lines.join("");
}

/** Files that were joined with `cat` have a BOM wherever one of them started. */
export function withoutBom(line: string): string {
  return line.startsWith("\uFEFF") ? line.slice(1) : line;
}

/** Valid UTF-8, in pieces that end with a line. Each piece overwrites the one before it. */
export async function* wholeLines(input: Bytes, line: NextLine): AsyncGenerator<Buffer> {
  let held: Buffer[] = [];
  let heldBytes = 0;
  const arena = new Arena();
  const checked = async (parts: readonly Buffer[]): Promise<Buffer> => {
    arena.reset();
    const bytes = joinBytes(parts, (size) => (size > 2 * PIECE_BYTES ? freshBytes(size) : arena.allocate(size)));
    if (!isUtf8(bytes)) throw notUtf8(bytes, await line());
    return bytes;
  };

  const tooLong = async (bytes: number): Promise<GraphfeedError> =>
    overLimit(`line ${await line()} is longer than ${MAX_LINE_BYTES >> 20} MiB`, "line_bytes", MAX_LINE_BYTES, bytes);

  for await (const piece of asUtf8(input, line)) {
    // A CR at the very end may be half of a CRLF, so it waits for the next piece.
    let cut = piece.lastIndexOf(LF) + 1;
    cut += piece.subarray(cut, -1).lastIndexOf(CR) + 1;
    if (cut > 0) {
      if (heldBytes + cut > MAX_LINE_BYTES) {
        const bytes = heldBytes + piece.findIndex((byte) => byte === LF || byte === CR);
        if (bytes > MAX_LINE_BYTES) throw await tooLong(bytes);
      }
      yield await checked([...held, piece.subarray(0, cut)]);
      held = [];
      heldBytes = 0;
    }
    held.push(Buffer.from(piece.subarray(cut)));
    heldBytes += piece.length - cut;
    if (heldBytes > MAX_LINE_BYTES) throw await tooLong(heldBytes);
  }
  if (heldBytes > 0) yield await checked(held);
}

async function* asUtf8(input: Bytes, line: NextLine): AsyncGenerator<Buffer> {
  let decoder: InstanceType<typeof TextDecoder> | undefined;
  let started = false;
  const transcode = async (piece?: Buffer): Promise<Buffer> => {
    try {
      return Buffer.from(decoder?.decode(piece, { stream: piece !== undefined }) ?? "");
    } catch {
      throw badRequest(`line ${await line()} or a later one is not valid UTF-16; save the file as UTF-8`);
    }
  };
  for await (const piece of pieces(input)) {
    if (!started) decoder = decoderFor(piece);
    started = true;
    yield decoder === undefined ? piece : await transcode(piece);
  }
  yield await transcode();
}

/** The first piece is long enough to tell the encoding by, unless the input is shorter. */
async function* pieces(input: Bytes): AsyncGenerator<Buffer> {
  let start: Buffer | undefined = Buffer.alloc(0);
  for await (const chunk of input) {
    let bytes: Buffer = Buffer.from(chunk.buffer, chunk.byteOffset, chunk.byteLength);
    if (start !== undefined) {
      bytes = start.length > 0 || bytes.length < SNIFFED_BYTES ? Buffer.concat([start, bytes]) : bytes;
      start = bytes.length < SNIFFED_BYTES ? bytes : undefined;
      if (start !== undefined) continue;
    }
    for (let at = 0; at < bytes.length; at += PIECE_BYTES) yield bytes.subarray(at, at + PIECE_BYTES);
  }
  if (start !== undefined) yield start;
}

function decoderFor(start: Buffer): InstanceType<typeof TextDecoder> | undefined {
  const hex = start.toString("hex", 0, SNIFFED_BYTES);
  const unreadable = notText(start);
  if (unreadable !== undefined) throw badRequest(unreadable, { input_error: { line: 1 } });
  if (/^(fffe|..00)/.test(hex)) return new TextDecoder("utf-16le", { fatal: true });
  return /^(feff|00)/.test(hex) ? new TextDecoder("utf-16be", { fatal: true }) : undefined;
}

function notUtf8(bytes: Buffer, first: number): GraphfeedError {
  const lines = bytes.toString("latin1").split(/\r\n?|\n/);
  const line = first + lines.findIndex((text) => !isUtf8(Buffer.from(text, "latin1")));
  if (bytes.includes(0))
    return badRequest(`line ${line}: the file is not text`, { reason: "not_text", input_error: { line } });
  const message = `line ${line}: the text is not valid UTF-8; the file may be Latin-1 or Windows-1252, so save it as UTF-8`;
  return badRequest(message, { reason: "not_utf8", input_error: { line } });
}
