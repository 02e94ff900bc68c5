/** Requests to one receiver. A message names only its origin: the rest of an address is often a secret. */
import { once } from "node:events";
import http from "node:http";
import https from "node:https";
import { connect, isIP } from "node:net";
import { connect as connectSecurely } from "node:tls";
import { GraphfeedError, messageOf } from "../../feed/errors.js";
import { RetryLater } from "../../feed/sink.js";

const LONGEST_RETRY_AFTER_MS = 3_600_000;
/** Below the five seconds after which many servers drop an idle connection, so that no request meets a closing one. */
const IDLE_MS = 3000;
/** A gateway's way to say that the receiver behind it did not answer in time. */
const TIMED_OUT: readonly number[] = [408, 504];

/** A request reached the receiver, which timed out or hung up. It may have handled the batch. */
export class Unanswered extends RetryLater {}

export class Endpoint {
  private readonly protocol: typeof http | typeof https;
  private readonly agent: http.Agent;
  private closed = false;

  constructor(
    private readonly url: URL,
    private readonly timeoutMs: number,
  ) {
    this.protocol = url.protocol === "https:" ? https : http;
    this.agent = new this.protocol.Agent({ keepAlive: true, timeout: IDLE_MS });
  }

  /** False when the receiver finds the body too large. */
  async post(headers: Readonly<Record<string, string>>, body: Buffer): Promise<boolean> {
    const { statusCode: status = 0, headers: answered } = await this.send(headers, body);
    if ((status >= 200 && status < 300) || status === 413) return status !== 413;
    const message = `the webhook at ${this.url.origin} answered ${status}`;
    if (status === 410)
      throw new GraphfeedError("conflict", `${message}, which asks for no more deliveries`, { reason: "webhook_gone" });
    const after = answered["retry-after"] ?? "";
    const milliseconds = /^\d+$/.test(after) ? Number(after) * 1000 : Date.parse(after) - Date.now();
    const advice = status >= 300 && status < 400 ? "; redirects are not followed" : "";
    const wait = milliseconds > 0 ? Math.min(milliseconds, LONGEST_RETRY_AFTER_MS) : 0;
    throw TIMED_OUT.includes(status) ? new Unanswered(message, wait) : new RetryLater(message + advice, wait);
  }

  /** Connects, and sends no request. */
  async probe(): Promise<void> {
    const host = this.url.hostname.replace(/^\[|\]$/g, "");
    const secure = this.protocol === https;
    const port = Number(this.url.port || (secure ? 443 : 80));
    const servername = isIP(host) === 0 ? host : undefined;
    const socket = secure ? connectSecurely({ host, port, servername }) : connect({ host, port });
    try {
      await once(socket, secure ? "secureConnect" : "connect", { signal: AbortSignal.timeout(this.timeoutMs) });
    } catch (error) {
      throw this.unreachable(error);
    } finally {
      socket.destroy();
    }
  }

  close(): void {
    this.closed = true;
    this.agent.destroy();
  }

  private send(headers: Readonly<Record<string, string>>, body: Buffer): Promise<http.IncomingMessage> {
    if (this.closed) return Promise.reject(this.unreachable(new Error("the sink was closed")));
    return new Promise((resolve, reject) => {
      const options = { method: "POST", agent: this.agent, headers: { ...headers, "content-length": body.length } };
      // The status decides. The body is read only so that the connection can be used again.
      const request = this.protocol.request(this.url, options, (response) =>
        resolve(response.on("error", reject).resume()),
      );
      const timer = setTimeout(() => request.destroy(new Error(`no answer in ${this.timeoutMs} ms`)), this.timeoutMs);
      let connected = false;
      request.on("socket", (socket) => {
        if (socket.connecting)
          socket.once(this.protocol === https ? "secureConnect" : "connect", () => (connected = true));
        else connected = true;
      });
      request.on("close", () => clearTimeout(timer));
      request.on("error", (error) => reject(this.unreachable(error, connected && !this.closed)));
      request.end(body);
    });
  }

  private unreachable(error: unknown, connected = false): GraphfeedError {
    const reason = messageOf(error instanceof AggregateError ? error.errors[0] : error);
    const message = `cannot reach the webhook at ${this.url.origin}: ${reason}`;
    if (connected) return new Unanswered(message, 0);
    return new GraphfeedError("service_unavailable", message, {
      reason: "webhook_unreachable",
      remedy: { action: "retry" },
    });
  }
}
