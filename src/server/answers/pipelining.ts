/**
 * Node starts every request that a client pipelines, and keeps all of their answers in memory. Here each waits until
 * the answer before it has been sent, so a connection has one answer at a time.
 */
import type { Socket } from "node:net";
import type { FastifyInstance } from "fastify";

/** On all connections together, not counting the first few of each. */
export const PIPELINED_REQUESTS = 8192;
const FREE_REQUESTS = 16;

/** Call it before any other hook is added. */
export function answerInOrder(app: FastifyInstance): void {
  const queues = new WeakMap<Socket, { length: number }>();
  let counted = 0;

  function resize(queue: { length: number }, length: number): void {
    counted += Math.max(0, length - FREE_REQUESTS) - Math.max(0, queue.length - FREE_REQUESTS);
    queue.length = length;
  }

  function queueOf(socket: Socket): { length: number } {
    const queue = queues.get(socket) ?? { length: 0 };
    if (!queues.has(socket)) socket.once("close", () => resize(queue, 0));
    queues.set(socket, queue);
    return queue;
  }

  app.addHook("onRequest", (request, reply, done) => {
    if (reply.raw.socket !== null) {
      done();
      return;
    }
    const { socket } = request.raw;
    if (socket.destroyed) return;
    const queue = queueOf(socket);
    // Node cannot be told to stop reading requests. Those that wait have not been started, so it is safe to send them again.
    if (queue.length >= FREE_REQUESTS && counted >= PIPELINED_REQUESTS) {
      request.log.warn(
        `a connection was closed, since this server has reached its limit of ${PIPELINED_REQUESTS} pipelined requests`,
      );
      socket.destroy();
      return;
    }
    resize(queue, queue.length + 1);
    reply.raw.once("socket", () =>
      setImmediate(() => {
        if (socket.destroyed) return;
        resize(queue, queue.length - 1);
        done();
      }),
    );
  });
}
