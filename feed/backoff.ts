const FIRST_RETRY_MS = 200;
const LONGEST_RETRY_MS = 30_000;

/** How long to wait after that many failures in a row. The jitter keeps many readers from coming back together. */
export function backoffMs(failures: number): number {
  return Math.min(LONGEST_RETRY_MS, FIRST_RETRY_MS * 2 ** (failures - 1)) * (0.5 + Math.random() / 2);
}

/** Ends early, without an error, on the signal. */
export function pause(milliseconds: number, signal?: AbortSignal): Promise<void> {
  return within(new Promise<never>(() => undefined), milliseconds, signal);
}

/** The work's outcome, or undefined if the time or the signal comes first. The work is not cancelled. */
export function within<T>(work: Promise<T>, milliseconds: number, signal?: AbortSignal): Promise<T | undefined> {
  let end = (): void => undefined;
  const ended = new Promise<undefined>((resolve) => (end = () => resolve(undefined)));
  const timer = Number.isFinite(milliseconds) ? setTimeout(end, milliseconds) : undefined;
  if (signal?.aborted === true) end();
  signal?.addEventListener("abort", end);
  return Promise.race([work, ended]).finally(() => {
    clearTimeout(timer);
    signal?.removeEventListener("abort", end);
  });
}
