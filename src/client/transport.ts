import { badRequest, GraphfeedError, messageOf, quote } from "../../feed/errors.js";
import { detailsOfOlderServer } from "./older-servers.js";
import {
  ACTOR_HEADER,
  API_HEADER,
  API_VERSION,
  BEARER_TOKEN,
  type ErrorBody,
  GRAPH_ID,
  isErrorCode,
  RemoteError,
  splitId,
} from "./protocol.js";

export interface ServerAddress {
  readonly url: string;
  readonly graph: string;
  readonly token?: string | undefined;
  /** The request fails unless the token is this actor's. */
  readonly actor?: string | undefined;
}

export interface Call {
  readonly path: string;
  readonly query?: Readonly<Record<string, string | number | boolean | readonly string[] | undefined>>;
  /** By default POST for a call with a body, and otherwise GET. */
  readonly method?: "POST" | "DELETE";
  readonly headers?: Readonly<Record<string, string>>;
  readonly body?: { readonly type: string; readonly content: string | Blob };
  /** If its answer is lost, nobody knows whether it took effect. */
  readonly writes?: boolean;
  readonly signal?: AbortSignal | undefined;
}

/** Chooses what ends a request, in place of the signal that the call gives. */
export type SignalFor = (url: URL, given: AbortSignal | undefined) => AbortSignal;

/** A shorter token would be found in ordinary words. */
const SHORTEST_SECRET = 6;

/** Failures that come before the request is sent. */
const NEVER_CONNECTED =
  /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|ENETUNREACH|EHOSTUNREACH|UND_ERR_CONNECT_TIMEOUT)$|CERT|^UNABLE_TO_VERIFY|^ERR_SSL_WRONG_VERSION/;

/** Requests to one graph of one server. Every failure comes out as a `GraphfeedError`. */
export class Transport {
  private readonly base: string;
  readonly origin: string;
  private readonly token: string | undefined;
  private readonly headers: Record<string, string> = { [API_HEADER]: API_VERSION };

  constructor(
    { url, graph, token, actor }: ServerAddress,
    private readonly signalFor?: SignalFor,
  ) {
    // Neither the address nor the token is repeated in a message: either may be a secret.
    const parsed = URL.canParse(url) ? new URL(url) : undefined;
    if (parsed?.protocol !== "http:" && parsed?.protocol !== "https:")
      throw badRequest("a server's address must start with http:// or https://");
    if (parsed.username !== "" || parsed.password !== "")
      throw badRequest(
        "a server's address must not contain credentials; set GRAPHFEED_BEARER_TOKEN (token in a configuration)",
      );
    if (!GRAPH_ID.test(splitId(graph)[0]))
      throw badRequest(`a graph id must be 1 to 64 letters, digits, '_' and '-', not ${quote(graph)}`);
    if (token !== undefined && !BEARER_TOKEN.test(token))
      throw badRequest("the bearer token holds a space or a character that is not ASCII");
    if (actor !== undefined && /\p{Cc}/u.test(actor))
      throw badRequest("an actor's name must not contain a control character");
    [this.origin, this.token] = [parsed.origin, token];
    this.base = `${parsed.origin}${parsed.pathname.replace(/\/+$/, "")}/graphs/${encodeURIComponent(graph)}`;
    if (token !== undefined) this.headers.Authorization = `Bearer ${token}`;
    if (actor !== undefined) this.headers[ACTOR_HEADER] = String.fromCharCode(...new TextEncoder().encode(actor));
  }

  async text(call: Call): Promise<string> {
    const response = await this.send(call);
    return response.text().catch((error: unknown) => Promise.reject(this.lost(call, error)));
  }

  /** An answer that ends with its connection has no length, so only its parser can tell that it was cut off. */
  async parsed<T>(call: Call, parse: (text: string) => T): Promise<T> {
    const text = await this.text(call);
    try {
      return parse(text);
    } catch {
      throw this.lost(call, new Error("it is not whole JSON"));
    }
  }

  /** A whole answer, which may be in any of the forms that the call accepts. */
  async answer(call: Call): Promise<{ readonly headers: Headers; readonly body: ArrayBuffer }> {
    const response = await this.send(call);
    const body = await response.arrayBuffer().catch((error: unknown) => Promise.reject(this.lost(call, error)));
    return { headers: response.headers, body };
  }

  /** A stream that the server cuts off ends in an error, never in silence. */
  async stream(call: Call): Promise<AsyncIterable<Uint8Array>> {
    return this.chunks(call, await this.send(call));
  }

  private async *chunks(call: Call, { body }: Response): AsyncGenerator<Uint8Array> {
    try {
      if (body !== null) yield* body;
    } catch (error) {
      throw this.lost(call, error);
    }
  }

  private async send(call: Call): Promise<Response> {
    const url = new URL(this.base + call.path);
    for (const [name, given] of Object.entries(call.query ?? {})) {
      for (const value of [given ?? []].flat()) url.searchParams.append(name, String(value));
    }
    const response = await fetch(url, {
      method: call.method ?? (call.body === undefined ? "GET" : "POST"),
      headers: { ...this.headers, ...call.headers, ...(call.body && { "Content-Type": call.body.type }) },
      body: call.body?.content,
      redirect: "manual",
      signal: this.signalFor?.(url, call.signal) ?? call.signal,
    }).catch((error: unknown) => Promise.reject(this.lost(call, error)));

    const { status, headers } = response;
    // Omnigraph 0.10 sends no version. It is only read from, since its writes mean other things.
    const isUnversioned =
      !headers.has(API_HEADER) &&
      call.writes !== true &&
      status < 500 &&
      /^application\/(x-nd)?json/.test(headers.get("Content-Type") ?? "");
    const speaksApi = headers.get(API_HEADER) === API_VERSION || isUnversioned;
    if (response.ok && speaksApi) return response;
    const text = await response.text().catch(() => "");
    const error = speaksApi
      ? remoteError(status, text, isUnversioned, (part) => this.withoutToken(part, status))
      : undefined;
    if (error !== undefined) throw error;
    if (status >= 500 || ((status === 429 || status === 408) && call.writes !== true))
      throw this.lost(call, new Error(`a proxy or gateway returned status ${status}`));
    const message = `${this.origin} answered ${status}, but not as a server of HTTP API ${API_VERSION}; check the address${status >= 300 && status < 400 ? ", since redirects are not followed" : ""}`;
    throw new RemoteError(status, "api_contract_mismatch", message);
  }

  /** A server, or a gateway before it, may repeat the token in its refusal. */
  private withoutToken(message: string, status: number): string {
    const { token } = this;
    if (token === undefined) return message;
    // In a trial setup a token is often just its actor's name, which a policy's refusal has to give.
    const isWord = token.length < SHORTEST_SECRET || (status === 403 && /^[a-z]{1,12}$/.test(token));
    return isWord ? message.replaceAll(`Bearer ${token}`, "Bearer [token]") : message.replaceAll(token, "[token]");
  }

  private lost(call: Call, error: unknown): GraphfeedError {
    const cause = error instanceof Error && error.cause instanceof Error ? error.cause : error;
    const code = cause instanceof Error && "code" in cause ? String(cause.code) : "";
    const reason = messageOf(cause) || code;
    // `fetch` refuses the ports of other protocols, and gives that failure no code.
    if (NEVER_CONNECTED.test(code) || reason === "bad port")
      return new GraphfeedError("service_unavailable", `cannot reach ${this.origin}: ${reason}`);
    const message = `no complete response came from ${this.origin}: ${reason}`;
    if (call.writes !== true) return new GraphfeedError("service_unavailable", message);
    return new GraphfeedError(
      "outcome_unknown",
      `${message}. The write may have succeeded; check with: graphfeed commit list`,
    );
  }
}

function remoteError(
  status: number,
  text: string,
  isUnversioned: boolean,
  redact: (part: string) => string,
): RemoteError | undefined {
  try {
    const {
      error,
      code: sent,
      ...rest
    } = JSON.parse(text, (_, value: unknown) =>
      typeof value === "string" ? redact(value) : value,
    ) as Partial<ErrorBody>;
    const code = sent ?? (rest.change_feed_gap && "change_feed_gap");
    // Without a version or a known code, the answer is more likely a gateway's.
    if (isUnversioned && !isErrorCode(code)) return undefined;
    const details = Object.fromEntries(Object.entries(rest).filter(([key]) => key !== "disposition"));
    // Other servers of this API have more names for "busy, and nothing was done".
    const busy = rest.disposition?.action === "retry" && rest.disposition.effects === "none";
    const known = isErrorCode(code) ? code : busy ? "service_unavailable" : "internal";
    if (typeof error !== "string") return undefined;
    const inferred = rest.reason === undefined ? detailsOfOlderServer(known, error, rest) : {};
    return new RemoteError(status, known, error, { ...details, ...inferred });
  } catch {
    return undefined;
  }
}
