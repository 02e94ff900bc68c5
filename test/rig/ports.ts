import { once } from "node:events";
import { createServer } from "node:net";

/** Distinct loopback addresses on which nothing listens. */
export async function freeAddresses(count: number): Promise<string[]> {
  const servers = Array.from({ length: count }, () => createServer().listen(0, "127.0.0.1"));
  await Promise.all(servers.map((server) => once(server, "listening")));
  const addresses = servers.map((server) => {
    const address = server.address();
    if (address === null || typeof address === "string") throw new Error("the server has no port");
    return `127.0.0.1:${address.port}`;
  });
  await Promise.all(servers.map((server) => once(server.close(), "close")));
  return addresses;
}
