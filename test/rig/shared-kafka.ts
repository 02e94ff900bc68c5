/** One broker for all the suites of a run that neither restart nor reconfigure theirs. */
import { once } from "node:events";
import { connect } from "node:net";
import { createInterface } from "node:readline";
import { inject } from "vitest";
import type { RunningKafka } from "./kafka.js";

/** Other suites' topics are there too, so give each sink a name or a prefix that no other suite has. */
export async function sharedKafka(): Promise<Pick<RunningKafka, "brokers" | "stop">> {
  const socket = connect(inject("sharedKafkaPort"), "127.0.0.1");
  await once(socket, "connect");
  const [line] = await once(createInterface({ input: socket }), "line");
  const { brokers, error } = JSON.parse(line);
  if (error !== undefined) {
    socket.destroy();
    throw new Error(error);
  }
  return { brokers, stop: async () => void socket.destroy() };
}
