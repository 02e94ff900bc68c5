/** What a thread does for `EventPrinter`. */
import type { Parcel } from "../../../connectors/threads/messages.js";
import { writeEventLines } from "../../../feed/encode/event-lines.js";
import { decodePage } from "../../../feed/encode/page-transport.js";
import { JsonBytes } from "../../../feed/values/json-bytes.js";

/** More than this is not kept from one page to the next. */
const KEPT_BYTES = 32 << 20;

let out = new JsonBytes();

export interface PageToEncode {
  /** As `encodePage` makes it. Its last block goes on in the next page. */
  readonly page: Uint8Array;
  /** Memory for the answer, which is used if it is large enough. */
  readonly into: SharedArrayBuffer | undefined;
}

/** The answer is shared rather than transferred: after one transfer, V8 checks every use of any typed array for it. */
export function encodeEvents({ page, into }: PageToEncode): Parcel<Uint8Array<SharedArrayBuffer>> {
  out.length = 0;
  const { blocks } = decodePage(Buffer.from(page.buffer, page.byteOffset, page.length));
  Array.from(writeEventLines(out, blocks, true));
  const text = out.lend();
  if (out.capacity > KEPT_BYTES) out = new JsonBytes();
  const fits = into !== undefined && into.byteLength >= text.length;
  const shared = new Uint8Array(fits ? into : new SharedArrayBuffer(Math.ceil(1.25 * text.length)), 0, text.length);
  shared.set(text);
  return { value: shared };
}
