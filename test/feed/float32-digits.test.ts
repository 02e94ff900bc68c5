import { expect, it } from "vitest";
import { cellJson } from "../../feed/values/cell-json.js";
import { columnOfValues } from "../../feed/values/column-builder.js";
import { JsonBytes } from "../../feed/values/json-bytes.js";
import { sized } from "../support/sample.js";

const VECTOR = { kind: "list", of: { kind: "float", bits: 32 } };
const floatsOf = (bits) => [...new Float32Array(Uint32Array.from(bits).buffer)];

it("writes a vector's floats with the very digits that a single float gets", () => {
  const spread = Array.from({ length: sized(200_000, 3_000_000) }, (_, index) => Math.imul(index, 2654435761));
  const round = Array.from({ length: 16 * 99 }, (_, index) =>
    Number(`${1 + (index % 99)}e${Math.floor(index / 99) - 9}`),
  );
  const edges = [
    ...new Uint32Array(
      Float32Array.from([...round, ...Array.from({ length: 60 }, (_, power) => 2 ** (power - 30))]).buffer,
    ),
  ];
  // Most bit patterns need an exponent, so the spread is also folded into the range that does not.
  const usual = spread.map((bits) => (bits & 0x807fffff) | ((109 + ((bits >>> 23) % 37)) << 23));
  const floats = floatsOf(
    [0, 0x80000000, ...edges.flatMap((bits) => [bits - 1, bits, bits + 1])].concat(spread, usual),
  );
  const [column, out] = [columnOfValues(VECTOR, [floats]), new JsonBytes()];
  out.cell(column, 0);
  const [fast, plain] = [out.take(), cellJson(column, 0)].map((text) => text.split(","));
  expect(plain.filter((text, at) => text !== fast[at]).slice(0, 5)).toEqual([]);
  expect(fast).toHaveLength(floats.length);
});
