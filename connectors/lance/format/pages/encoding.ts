/** Lance's `CompressiveEncoding`, as far as it is known here. Anything else throws. */
import { expect, Malformed } from "../../../../feed/malformed.js";
import type { Message } from "../message.js";
import { SymbolTable } from "./fsst.js";
import { only, type Shape } from "./page.js";

const KIND = { flat: 1, variable: 2, evenlyPacked: 4, packed: 5, fsst: 6, runs: 8, general: 10, vector: 11 };
const [LZ4, ZSTD] = [1, 2];

export type Encoding =
  | ({ readonly kind: "flat" } & Shape)
  /** Up to 1,024 values, after a word that says how many bits each has left. */
  | { readonly kind: "packed"; readonly bits: number }
  | { readonly kind: "evenly-packed"; readonly bits: number; readonly packedBits: number }
  /** A value and a one-byte length for each run. */
  | { readonly kind: "runs"; readonly bits: number }
  | { readonly kind: "variable"; readonly offsetBytes: number; readonly symbols: SymbolTable | undefined }
  | { readonly kind: "lz4"; readonly inner: Encoding };

export function readEncoding(message: Message, depth = 0): Encoding {
  const { fields } = message;
  const kind = fields[0] ?? 0;
  expect(fields.length === 1 && depth < 2, "an encoding is not known");
  const body = message.message(kind);
  switch (kind) {
    case KIND.flat:
      return { kind: "flat", bits: flatBits(message), items: 0 };
    case KIND.vector: {
      const items = only(body, [1, 2]).number(1);
      expect(items > 0, "a vector is empty");
      return { kind: "flat", bits: items * word(flatBits(body.message(2))), items };
    }
    case KIND.packed:
      return { kind: "packed", bits: word(only(body, [1]).number(1)) };
    case KIND.evenlyPacked:
      return { kind: "evenly-packed", bits: word(only(body, [1, 3]).number(1)), packedBits: flatBits(body.message(3)) };
    case KIND.runs:
      expect(flatBits(only(body, [1, 2]).message(2)) === 8, "the lengths of runs are not bytes");
      return { kind: "runs", bits: word(flatBits(body.message(1))) };
    case KIND.variable:
      return { kind: "variable", offsetBytes: offsetBytes(message), symbols: undefined };
    case KIND.fsst:
      return {
        kind: "variable",
        offsetBytes: offsetBytes(only(body, [1, 2]).message(2)),
        symbols: SymbolTable.read(body.bytes(1)),
      };
    case KIND.general:
      expect(only(only(body, [1, 3]).message(1), [1]).number(1) === LZ4, "a compression is not known");
      return { kind: "lz4", inner: readEncoding(body.message(3), depth + 1) };
    default:
      throw new Malformed("an encoding is not known");
  }
}

/** What the values are before Zstandard compresses each by itself, if it does. Lance does that to those over 32 KiB. */
export function underZstd(message: Message): Message | undefined {
  const body = message.message(KIND.general);
  return body.message(1).number(1) === ZSTD ? only(body, [1, 3]).message(3) : undefined;
}

/** The encoding, provided that it gives values of that shape. */
export function giving(shape: Shape, encoding: Encoding): Encoding {
  const plain = encoding.kind === "lz4" ? encoding.inner : encoding;
  const fits =
    plain.kind === "variable"
      ? shape.bits === 0
      : plain.kind !== "lz4" &&
        shape.bits > 0 &&
        plain.bits === shape.bits &&
        (plain.kind === "flat" ? plain.items : 0) === shape.items;
  expect(fits, "a page holds values of another type");
  return encoding;
}

function flatBits(encoding: Message): number {
  expect(only(encoding, [KIND.flat]).has(KIND.flat), "an encoding is missing");
  return only(encoding.message(KIND.flat), [1]).number(1);
}

function offsetBytes(encoding: Message): number {
  const bits = flatBits(only(only(encoding, [KIND.variable]).message(KIND.variable), [1]).message(1));
  expect(bits === 32 || bits === 64, "offsets have an unknown width");
  return bits / 8;
}

function word(bits: number): number {
  expect(bits === 8 || bits === 16 || bits === 32 || bits === 64, "a word has an unknown width");
  return bits;
}
