import { useLayoutEffect, useMemo, useState } from "preact/hooks";
import { hasCode } from "../../../feed/errors.js";
import { backoffMs, pause } from "../../../feed/backoff.js";

const LONGEST_WAIT_MS = 4000;

export interface Load<T> {
  /** Only ever the answer for the present key. */
  readonly value: T | undefined;
  readonly error: unknown;
  /** The newest answer for any key, to keep on the screen while the next is on its way. */
  readonly latest: T | undefined;
}

/** Reads once for each key, and waits out a server that is away. Without a key it reads nothing. */
export function useLoad<T>(key: string | undefined, read: (signal: AbortSignal) => Promise<T>): Load<T> {
  const [state, setState] = useState<{ visit?: symbol; value?: T; error?: unknown; latest?: T }>({});
  // A key that comes back is read anew, and its earlier answer is as stale as any other.
  const visit = useMemo(() => Symbol(key), [key]);
  useLayoutEffect(() => {
    if (key === undefined) return undefined;
    const leaving = new AbortController();
    const { signal } = leaving;
    const settle = (outcome: typeof state): void => {
      if (!signal.aborted) setState(({ latest }) => ({ visit, latest, ...outcome }));
    };
    void (async () => {
      for (let failures = 1; !signal.aborted; failures++) {
        try {
          const value = await read(signal);
          settle({ value, latest: value });
          return;
        } catch (error) {
          settle({ error });
          if (!isOutage(error)) return;
          await pauseAfter(failures, signal);
        }
      }
    })();
    return () => leaving.abort();
  }, [key]);
  const { value, error } = state.visit === visit ? state : {};
  return { value, error, latest: state.latest };
}

export function isOutage(error: unknown): boolean {
  return hasCode(error, "service_unavailable");
}

export function pauseAfter(failures: number, signal: AbortSignal): Promise<void> {
  return pause(Math.min(backoffMs(failures), LONGEST_WAIT_MS), signal);
}

/** Runs `work` while `wanted` and the tab is in sight. A browser has six connections to a server, for all its tabs. */
export function useWhileVisible(wanted: boolean, work: (signal: AbortSignal) => Promise<void>): void {
  const [hidden, setHidden] = useState(document.hidden);
  useLayoutEffect(() => {
    const look = (): void => setHidden(document.hidden);
    document.addEventListener("visibilitychange", look);
    return () => document.removeEventListener("visibilitychange", look);
  }, []);
  useLayoutEffect(() => {
    const leaving = new AbortController();
    if (wanted && !hidden) void work(leaving.signal);
    return () => leaving.abort();
  }, [wanted, hidden]);
}

export interface Write {
  readonly busy: boolean;
  readonly error: unknown;
  readonly run: (work: () => Promise<void>) => void;
}

/** What a button does. It is never repeated unasked. */
export function useWrite(): Write {
  const [state, setState] = useState<{ busy: boolean; error?: unknown }>({ busy: false });
  const run = (work: () => Promise<void>): void => {
    setState({ busy: true });
    work().then(
      () => setState({ busy: false }),
      (error: unknown) => setState({ busy: false, error }),
    );
  };
  return { busy: state.busy, error: state.error, run };
}
