/** TLS and SASL. */

import { connect, isIP, type Socket } from "node:net";
import { connect as connectSecurely, type ConnectionOptions } from "node:tls";
import type { TokenCache } from "./token-cache.js";

export type Login = TokenCache | { readonly mechanism: string; readonly username: string; readonly password: string };

export interface Security {
  readonly tls?: Pick<ConnectionOptions, "secureContext" | "servername" | "rejectUnauthorized"> | undefined;
  readonly sasl?: Login | undefined;
}

const KEEP_ALIVE_MS = 60_000;

export function openSocket(address: { host: string; port: number }, { tls }: Security, onConnect: () => void): Socket {
  const servername = tls?.servername ?? (isIP(address.host) === 0 ? address.host : undefined);
  const socket =
    tls === undefined ? connect(address, onConnect) : connectSecurely({ ...address, ...tls, servername }, onConnect);
  return socket.setNoDelay(true).setKeepAlive(true, KEEP_ALIVE_MS);
}

export function isUntrusted(socketError: unknown): boolean {
  return /CERT|^UNABLE_TO_|UNKNOWN_CA/.test(codeOf(socketError));
}

export function isReset(socketError: unknown): boolean {
  return codeOf(socketError) === "ECONNRESET";
}

function codeOf(socketError: unknown): string {
  return socketError instanceof Error && "code" in socketError ? String(socketError.code) : "";
}
