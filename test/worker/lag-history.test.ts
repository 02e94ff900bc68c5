import { expect, onTestFinished, test, vi } from "vitest";
import { LagHistory } from "../../src/worker/lag-history.js";

test("a sink's lag is kept for an hour, with holes where it was not known, and ends with the present", () => {
  vi.useFakeTimers({ now: 0 });
  onTestFinished(() => void vi.useRealTimers());
  const history = new LagHistory();
  const lag = (commits) => ({ lag_commits: commits, lag_seconds: commits && commits / 2 });
  for (let step = 0; step < 1000; step++) {
    history.add(lag(step === 998 ? null : step));
    vi.advanceTimersByTime(10_000);
  }
  const samples = history.upTo(lag(0));
  expect(samples).toHaveLength(360);
  expect(samples[0]).toEqual({ at: 6400e6, lag_commits: 640, lag_seconds: 320 });
  expect(samples.slice(-3).map(({ lag_commits }) => lag_commits)).toEqual([997, 999, 0]);
  vi.advanceTimersByTime(3_600_000);
  expect(history.upTo(lag(null))).toEqual([]);
});
