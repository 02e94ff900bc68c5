import { afterEach, describe, expect, it, vi } from "vitest";
import { Pace } from "../../connectors/kafka/pace.js";

const messages = (count, bytes = 100) => Array(count).fill({ about: "entity", json: "x".repeat(bytes) });

describe("a Kafka sink's pace", () => {
  afterEach(() => vi.restoreAllMocks());

  it("cuts a throttled delivery by its bytes, and grows again while transactions are quick", () => {
    const pace = new Pace();
    pace.timedOut([...messages(10, 9000), ...messages(900)], 2, true);
    expect(pace.maxChanges).toBe(3);
    pace.committed(messages(3), 0.3);
    expect(pace.maxChanges).toBe(3);
    for (let round = 0; round < 10; round++) pace.committed(messages(pace.maxChanges), 0.01);
    expect(pace.maxChanges).toBe(3 * 1024);
  });

  it("does not grow on a burst that a quota lets through", () => {
    const pace = new Pace();
    pace.requestAnswered(1000_000, 1);
    pace.timedOut(messages(600), 2, true);
    pace.committed(messages(100), 0.01);
    expect(pace.maxChanges).toBe(100);
    vi.spyOn(performance, "now").mockReturnValue(performance.now() + 20_000);
    pace.committed(messages(100), 0.01);
    expect(pace.maxChanges).toBe(200);
  });

  it("splits no commit because of one pause, nor after five quiet minutes", () => {
    const pace = new Pace();
    pace.timedOut(messages(600), 2, false);
    pace.committed(messages(600), 0.01);
    pace.timedOut(messages(600), 2, false);
    expect(pace.maxChanges).toBe(Infinity);
    pace.timedOut(messages(600), 2, false);
    expect(pace.maxChanges).toBe(100);
    vi.spyOn(performance, "now").mockReturnValue(performance.now() + 300_001);
    expect(pace.maxChanges).toBe(Infinity);
  });

  it("halves requests that are lost twice, and tries larger ones later", () => {
    const pace = new Pace();
    const full = pace.roundBytes;
    pace.requestLost(1000_000);
    pace.requestAnswered(1000_000, 0);
    pace.requestLost(1000_000);
    expect(pace.roundBytes).toBe(full);
    pace.requestLost(1000_000);
    expect(pace.roundBytes).toBe(500_000);
    for (let request = 0; request < 200; request++) pace.requestAnswered(pace.roundBytes, 0);
    expect(pace.roundBytes).toBe(full);
  });
});
