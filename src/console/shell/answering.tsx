/** A server that hangs refuses nothing, so no view would notice. This asks it every few seconds. */
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { pause } from "../../../feed/backoff.js";
import { useWhileVisible } from "./use-load.js";

const ASK_MS = 2000;
const PATIENCE_MS = 4000;

export function useAnswering(): boolean {
  const [answering, setAnswering] = useState(true);
  useWhileVisible(true, async (leaving) => {
    const hasLeft = (): boolean => leaving.aborted;
    while (!hasLeft()) {
      const signal = AbortSignal.any([leaving, AbortSignal.timeout(PATIENCE_MS)]);
      // Behind a proxy that does not pass this route on, a 404 is all that can be known.
      const answered = await fetch("healthz", { signal, cache: "no-store" }).then(
        ({ status }) => status < 500,
        () => false,
      );
      if (!hasLeft()) setAnswering(answered);
      await pause(ASK_MS, leaving);
    }
  });
  return answering;
}

export function NotAnswering(): VNode {
  return (
    <p class="silence" role="alert">
      <strong>Not answering.</strong> What this page shows may be out of date. It goes on when the server is back.
    </p>
  );
}
