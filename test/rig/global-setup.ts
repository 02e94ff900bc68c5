/** Keeps the broker of shared-kafka.ts. A suite holds it by a connection, which ends even if that suite crashes. */
import { once } from "node:events";
import { createServer, type Socket } from "node:net";
import type { TestProject } from "vitest/node";
import { type RunningKafka, startKafka } from "./kafka.js";

/** An idle broker uses as much processor time in two minutes as a start does. */
const IDLE_MS = 120_000;

export async function setup(project: TestProject): Promise<() => Promise<void>> {
  const holders = new Set<Socket>();
  let broker: Promise<RunningKafka> | undefined;
  let idle: NodeJS.Timeout | undefined;
  const stop = async (): Promise<void> => {
    const stopping = broker?.catch(() => undefined);
    broker = undefined;
    await (await stopping)?.stop();
  };

  const server = createServer((holder) => {
    holders.add(holder);
    clearTimeout(idle);
    holder.resume().on("error", () => undefined);
    holder.on("close", () => {
      holders.delete(holder);
      if (holders.size === 0) idle = setTimeout(stop, IDLE_MS).unref();
    });
    void (broker ??= startKafka())
      .then(
        ({ brokers }) => ({ brokers }),
        (error) => ({ error: error.message }),
      )
      .then((answer) => holder.write(`${JSON.stringify(answer)}\n`));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  project.provide("sharedKafkaPort", server.address().port);
  project.onTestsRerun(stop);
  return async () => {
    server.close();
    await stop();
  };
}
