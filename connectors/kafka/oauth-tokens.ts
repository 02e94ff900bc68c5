/**
 * OAuth's client credentials grant (RFC 6749, section 4.4). A message gives only the endpoint's origin, the status and
 * a standard error code, since the rest of the address and of the answer may hold a secret.
 */

import { messageOf } from "../../feed/errors.js";
import { NO_TOKEN, REFUSED_LOGIN, RequestFailure, UNTRUSTED } from "./failures.js";
import type { OAuthSettings } from "./login-settings.js";
import { isUntrusted } from "./security.js";
import type { Token, TokenSource } from "./token-cache.js";

const REFUSALS: readonly number[] = [400, 401, 403];
const ERROR_CODE = /^(invalid_(request|client|grant|scope)|unauthorized_client|unsupported_grant_type|access_denied)$/;
/** `expires_in` is optional. */
const ASSUMED_LIFE_SECONDS = 60;

export class OAuthTokens implements TokenSource {
  readonly name: string;
  readonly advice = "Check that the broker trusts this issuer, and that scope gives the audience and scope it expects";

  constructor(private readonly settings: OAuthSettings) {
    this.name = `the token endpoint at ${new URL(settings.token_url).origin}`;
  }

  async issue(signal: AbortSignal): Promise<Token> {
    const askedAt = Date.now();
    const { status, text } = await this.post(signal);
    const { access_token: value, expires_in: life, error } = fieldsOf(text);
    if (REFUSALS.includes(status)) {
      const code = typeof error === "string" && ERROR_CODE.test(error) ? ` ${error}` : "";
      const advice = "Check token_url, client_id, client_secret and scope";
      throw new RequestFailure(REFUSED_LOGIN, `${this.name} refuses the client (${status}${code})`, { advice });
    }
    if (status !== 200 || typeof value !== "string" || value === "") {
      const detail = status === 200 ? " without an access_token" : "";
      const advice = status >= 300 && status < 400 ? "Redirects are not followed; give the final token_url" : undefined;
      throw new RequestFailure(NO_TOKEN, `${this.name} answered ${status}${detail}`, { advice });
    }
    return { value, expiresAt: askedAt + 1000 * (Number(life) > 0 ? Number(life) : ASSUMED_LIFE_SECONDS) };
  }

  private async post(signal: AbortSignal): Promise<{ status: number; text: string }> {
    const { token_url, client_id, client_secret, scope } = this.settings;
    try {
      const client = btoa(`${encodeURIComponent(client_id)}:${encodeURIComponent(client_secret)}`);
      const response = await fetch(token_url, {
        method: "POST",
        headers: { authorization: `Basic ${client}`, accept: "application/json" },
        body: new URLSearchParams({ grant_type: "client_credentials", ...(scope !== undefined && { scope }) }),
        redirect: "manual",
        signal,
      });
      return { status: response.status, text: await response.text() };
    } catch (error) {
      const cause = error instanceof Error ? (error.cause ?? error) : error;
      const reason = messageOf(cause instanceof AggregateError ? cause.errors[0] : cause).trim();
      throw new RequestFailure(isUntrusted(cause) ? UNTRUSTED : NO_TOKEN, `cannot reach ${this.name}: ${reason}`);
    }
  }
}

function fieldsOf(text: string): Record<string, unknown> {
  try {
    const answer: unknown = JSON.parse(text);
    return typeof answer === "object" ? { ...answer } : {};
  } catch {
    return {};
  }
}
