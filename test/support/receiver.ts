/** A webhook's receiver, which accepts only what the `standardwebhooks` package does. */
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { Webhook } from "standardwebhooks";

export const SECRET = `whsec_${Buffer.from("thirty-two bytes that are secret").toString("base64")}`;

/** `answer` may give a status, or a status and headers, for a request. It may also never answer. */
export async function startReceiver(answer = () => undefined, secret = SECRET) {
  const requests = [];
  const server = createServer(async (request, response) => {
    const body = await text(request).catch(() => undefined);
    const seen = {
      path: request.url,
      headers: request.headers,
      id: request.headers["webhook-id"],
      body,
      at: Date.now(),
    };
    try {
      new Webhook(secret).verify(body, request.headers);
    } catch {
      return response.writeHead(401).end();
    }
    requests.push(seen);
    const [status = 204, headers] = [await answer(seen, requests.length)].flat();
    seen.accepted = status < 300;
    response.writeHead(status, headers).end();
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    requests,
    /** As a receiver has them that drops a batch whose id it has seen. */
    events: (path = "/") => {
      const accepted = requests.filter((request) => request.accepted && request.path === path);
      return [...new Map(accepted.map(({ id, body }) => [id, body])).values()].flatMap(
        (body) => JSON.parse(body).events,
      );
    },
    stop: () => {
      server.closeAllConnections();
      return once(server.close(), "close");
    },
  };
}
