import type { VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { BEARER_TOKEN } from "../../client/protocol.js";

export function SignIn({ refused, onToken }: { refused: boolean; onToken: (token: string) => void }): VNode {
  const field = useRef<HTMLInputElement>(null);
  const [trouble, setTrouble] = useState(refused ? "The server does not know that token." : undefined);
  useLayoutEffect(() => field.current?.focus(), []);
  const submit = (event: Event): void => {
    event.preventDefault();
    const token = field.current?.value.trim() ?? "";
    if (BEARER_TOKEN.test(token)) onToken(token);
    else setTrouble("A token is ASCII text without spaces.");
  };
  return (
    <form class="card sign-in" onSubmit={submit}>
      <h1>This server needs a token</h1>
      <p class="muted">
        The console can do only what your token allows. It keeps the token in this tab, and never puts it in a link.
      </p>
      <label for="token">Bearer token</label>
      <input id="token" ref={field} type="password" autocomplete="off" required />
      {trouble !== undefined && (
        <p class="bad" role="alert">
          {trouble}
        </p>
      )}
      <button class="primary">Continue</button>
    </form>
  );
}
