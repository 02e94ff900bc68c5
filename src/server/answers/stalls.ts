/** Closes each connection whose reader has taken nothing for the stall limit. It watches sockets, so no answer escapes it. */
import { readFile } from "node:fs/promises";
import type { Server, Socket } from "node:net";
import { Counter, type Registry } from "prom-client";

export const STALL_MS = 60_000;
const CHECKS_PER_LIMIT = 12;

export function cutStalledReaders(server: Server, metrics: Registry, stallMs = STALL_MS): void {
  const help = "Answers and streams that were cut off because their readers had stalled";
  const cutOff = new Counter({ name: "graphfeed_http_streams_cut_total", help, registers: [metrics] });
  const sockets = new Set<Socket>();
  const seen = new WeakMap<Socket, { readonly progress: string; checks: number }>();
  server.on("connection", (socket) => {
    sockets.add(socket);
    socket.once("close", () => sockets.delete(socket));
  });

  async function check(): Promise<void> {
    const waiting = [...sockets].filter((socket) => socket.writableLength > 0);
    if (waiting.length === 0) return;
    const queues = await sendQueues();
    for (const socket of waiting) {
      if (socket.destroyed || socket.writableLength === 0) continue;
      const queued = queues.get(portsOf(socket.localPort, socket.remotePort));
      const progress = `${socket.bytesWritten - socket.writableLength} ${queued ?? ""}`;
      const last = seen.get(socket);
      if (last?.progress !== progress) {
        seen.set(socket, { progress, checks: 0 });
      } else if (++last.checks >= CHECKS_PER_LIMIT) {
        // A plain close would leave the system holding megabytes that it can never send.
        socket.resetAndDestroy();
        cutOff.inc();
      }
    }
  }

  server.once("listening", () => {
    const timer = setInterval(() => void check(), stallMs / CHECKS_PER_LIMIT).unref();
    server.once("close", () => clearInterval(timer));
  });
}

/**
 * The bytes that each connection's reader has not acknowledged, where Linux tells them. Node itself learns of progress
 * only when a third of the system's buffer is free, which can be over a megabyte, so a slow reader would seem to stall.
 */
async function sendQueues(): Promise<Map<string, number>> {
  const queues = new Map<string, number>();
  for (const path of ["/proc/net/tcp", "/proc/net/tcp6"]) {
    const table = await readFile(path, "latin1").catch(() => "");
    for (const row of table.matchAll(/^ *\d+: \w+:(\w+) \w+:(\w+) \w+ (\w+):/gm)) {
      const [local, remote, bytes = 0] = row.slice(1).map((hex) => parseInt(hex, 16));
      const ports = portsOf(local, remote);
      queues.set(ports, (queues.get(ports) ?? 0) + bytes);
    }
  }
  return queues;
}

function portsOf(local = 0, remote = 0): string {
  return `${local} ${remote}`;
}
