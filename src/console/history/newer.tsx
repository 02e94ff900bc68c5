/** Says when the drawn history is out of date. It is not drawn again unasked, since rows would move under the reader. */
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { pause } from "../../../feed/backoff.js";
import { useWhileVisible } from "../shell/use-load.js";

const LOOK_MS = 5000;

export function Newer({ isOutdated, onShow }: { isOutdated: () => Promise<boolean>; onShow: () => void }): VNode {
  const [outdated, setOutdated] = useState(false);
  useWhileVisible(!outdated, async (signal) => {
    await pause(LOOK_MS, signal);
    while (!signal.aborted) {
      // What is drawn stays true when a look fails, and the next one tries again.
      if (await isOutdated().catch(() => false)) setOutdated(true);
      await pause(LOOK_MS, signal);
    }
  });
  return (
    <span class="end" role="status">
      {outdated && (
        <button class="primary" onClick={onShow}>
          Show what is new
        </button>
      )}
    </span>
  );
}
