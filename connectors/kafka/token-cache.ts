/** One login's current token, which all its connections share. */

import { NO_TOKEN, RequestFailure } from "./failures.js";

export interface Token {
  readonly value: string;
  /** By the wall clock, since a monotonic one stands still while the machine is suspended. */
  readonly expiresAt: number;
  /** Whether a broker has let a connection in with it. */
  accepted?: boolean;
}

export interface TokenSource {
  /** How a message refers to it. */
  readonly name: string;
  /** What to look at when a broker refuses its tokens. */
  readonly advice: string;
  issue(signal: AbortSignal): Promise<Token>;
}

const ISSUE_TIMEOUT_MS = 10_000;

export class TokenCache {
  private token: Token | undefined;
  private renewAt = 0;
  private renewal: Promise<Token> | undefined;

  constructor(readonly source: TokenSource) {}

  /** A token with at least half of its life left, so that it outlasts a slow login and a clock that is a little off. */
  async current(): Promise<Token> {
    if (this.token !== undefined && Date.now() < this.renewAt) return this.token;
    return (this.renewal ??= this.renew().finally(() => (this.renewal = undefined)));
  }

  discard(token: Token): void {
    if (this.token === token) this.token = undefined;
  }

  private async renew(): Promise<Token> {
    const signal = AbortSignal.timeout(ISSUE_TIMEOUT_MS);
    // AWS's signer takes no signal, so the wait has to end here.
    const token = await new Promise<Token>((resolve, reject) => {
      signal.onabort = () =>
        reject(new RequestFailure(NO_TOKEN, `${this.source.name} gave no token in ${ISSUE_TIMEOUT_MS} ms`));
      this.source.issue(signal).then(resolve, reject);
    });
    this.renewAt = (Date.now() + token.expiresAt) / 2;
    return (this.token = token);
  }
}
