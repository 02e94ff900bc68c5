/** Turns the settings under `sasl` into what a connection logs in with. */

import type { LoginSettings } from "./login-settings.js";
import { MskTokens } from "./msk-tokens.js";
import { OAuthTokens } from "./oauth-tokens.js";
import type { Login } from "./security.js";
import { TokenCache } from "./token-cache.js";

/** Kept by settings, so that a token outlasts a sink's reconnection, and the sinks of a database's tables share one. */
const caches = new WeakMap<LoginSettings, TokenCache>();

export function loginOf(sasl: LoginSettings): Login {
  if ("password" in sasl) return { ...sasl, mechanism: sasl.mechanism.toLowerCase() };
  const tokens =
    caches.get(sasl) ?? new TokenCache("region" in sasl ? new MskTokens(sasl.region) : new OAuthTokens(sasl));
  caches.set(sasl, tokens);
  return tokens;
}
