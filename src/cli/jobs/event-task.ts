/** What a thread does for `EventPrinter`. */
import type { Parcel } from "../../../connectors/threads/messages.js";
import { writeEventLines } from "../../../feed/encode/event-lines.js";
import { decodePage } from "../../../feed/encode/page-transport.js";
import { JsonBytes } from "../../../feed/values/json-bytes.js";
import { shared, type SharedBytes } from "./shared-bytes.js";

/** More than this is not kept from one page to the next. */
const KEPT_BYTES = 32 << 20;

let out = new JsonBytes();

export interface PageToEncode {
  /** As `encodePage` makes it. Its last block goes on in the next page. */
  readonly page: SharedBytes;
  /** Memory for the answer, which is used if it is large enough. */
  readonly into: SharedArrayBuffer | undefined;
}

export function encodeEvents({ page, into }: PageToEncode): Parcel<SharedBytes> {
  out.length = 0;
  const { blocks } = decodePage(Buffer.from(page.buffer, page.byteOffset, page.length));
  Array.from(writeEventLines(out, blocks, true));
  const text = out.lend();
  if (out.capacity > KEPT_BYTES) out = new JsonBytes();
  return { value: shared(text, into) };
}
