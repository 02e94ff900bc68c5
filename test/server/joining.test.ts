import { randomBytes } from "node:crypto";
import { expect, it } from "vitest";
import { joined } from "../../src/server/answers/joining.js";

it("large answers are joined whole, with turns of the event loop for other requests", async () => {
  const pieces = [0, 5, 1 << 20, (1 << 20) - 5, 0, 9 << 20, 3].map((size) => randomBytes(size));
  let [turns, ticker] = [0, setImmediate(tick)];
  function tick() {
    turns++;
    ticker = setImmediate(tick);
  }
  const answers = await Promise.all([joined(pieces), joined(pieces.toReversed())]);
  clearImmediate(ticker);
  expect(answers[0].equals(Buffer.concat(pieces))).toBe(true);
  expect(answers[1].equals(Buffer.concat(pieces.toReversed()))).toBe(true);
  expect(turns).toBeGreaterThanOrEqual(22);
});
