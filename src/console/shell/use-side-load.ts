/** For what many rows of a list each read for themselves. A browser has six connections, and the view needs some too. */
import type { RefObject } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { item } from "../../../feed/item.js";
import { type Load, useLoad } from "./use-load.js";

const queues: Promise<unknown>[] = [Promise.resolve(), Promise.resolve()];
let turns = 0;

/** Reads once the element with `ref` has come into sight, and no more than two at a time. */
export function useSideLoad<T, E extends Element = HTMLElement>(
  key: string | undefined,
  read: (signal: AbortSignal) => Promise<T>,
): Load<T> & { readonly ref: RefObject<E | null> } {
  const ref = useRef<E>(null);
  const [seen, setSeen] = useState(false);
  useLayoutEffect(() => {
    const observer = new IntersectionObserver(
      (entries) => entries.some(({ isIntersecting }) => isIntersecting) && setSeen(true),
      { rootMargin: "100%" },
    );
    if (!seen && ref.current !== null) observer.observe(ref.current);
    return () => observer.disconnect();
  }, [seen]);
  const load = useLoad(seen ? key : undefined, (signal) => {
    const queue = turns++ % queues.length;
    const answer = item(queues, queue).then(() => {
      signal.throwIfAborted();
      return read(signal);
    });
    queues[queue] = answer.catch(() => undefined);
    return answer;
  });
  return { ...load, ref };
}
