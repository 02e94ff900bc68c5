/** A loopback address that leads to a server, and can be moved to another one, as a name in DNS or a virtual address can. */
import { once } from "node:events";
import { connect, createServer, type Socket } from "node:net";
import { freeAddresses } from "./ports.js";

export interface Relay {
  /** `host:port`. */
  readonly address: string;
  /** Connections that exist stay where they are. */
  moveTo(url: string): void;
  /** Ends the connections that exist. */
  cut(): void;
  /** Holds back what clients send from the first chunk that matches, without closing. The answer lets it through late. */
  silence(from?: RegExp): () => void;
  /** Whether anything is being held back. */
  holds(): boolean;
  stop(): void;
}

interface Link {
  readonly client: Socket;
  readonly server: Socket;
  held?: Buffer[];
}

export async function startRelay(url: string): Promise<Relay> {
  let target = new URL(url);
  const links = new Set<Link>();
  let trigger: RegExp | undefined;
  const listener = createServer({ noDelay: true }, (client) => {
    const server = connect({ host: target.hostname, port: Number(target.port), noDelay: true });
    const link: Link = { client, server };
    links.add(link);
    client.on("data", (chunk: Buffer) => {
      if (trigger?.test(chunk.toString("latin1")) === true) link.held ??= [];
      if (link.held === undefined) server.write(chunk);
      else link.held.push(chunk);
    });
    server.on("data", (chunk: Buffer) => client.write(chunk));
    client.on("error", () => undefined).on("close", () => link.held ?? server.end());
    server.on("error", () => undefined).on("close", () => links.delete(link) && client.end());
  });
  const [address = ""] = await freeAddresses(1);
  await once(listener.listen(Number(address.split(":")[1]), "127.0.0.1"), "listening");
  const cut = (): void => {
    for (const { client, server } of links) for (const socket of [client, server]) socket.destroy();
  };
  return {
    address,
    moveTo: (other) => void (target = new URL(other)),
    cut,
    silence: (from = /^/) => {
      trigger = from;
      return () => {
        trigger = undefined;
        for (const link of links) {
          for (const chunk of link.held ?? []) link.server.write(chunk);
          if (link.client.destroyed) link.server.end();
          delete link.held;
        }
      };
    },
    holds: () => [...links].some(({ held }) => held !== undefined),
    stop: () => {
      listener.close();
      cut();
    },
  };
}
