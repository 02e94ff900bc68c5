/**
 * Loaded before a worker. Each request and write that a sink makes has two steps, one before it and one after, and the
 * sink whose name ends in `-<n>` does nothing from its n-th step on. When every sink has come to its step or gone idle,
 * the process prints which ones did, and kills itself.
 */
import { AsyncLocalStorage } from "node:async_hooks";
import { writeSync } from "node:fs";
import { open } from "node:fs/promises";
import { createRequire } from "node:module";
import process from "node:process";
import { setInterval } from "node:timers";
import { fileURLToPath } from "node:url";
import { BrokerConnection } from "../../dist/connectors/kafka/broker-connection.js";
import { LocalStore } from "../../dist/connectors/objects/local-store.js";
import { Session } from "../../dist/connectors/postgres/session.js";
import { RedisConnection } from "../../dist/connectors/redis/connection.js";
import { Endpoint } from "../../dist/connectors/webhook/endpoint.js";
import { ConfiguredSink } from "../../dist/src/worker/configured-sink.js";
import { SinkSupervisor } from "../../dist/src/worker/sink-supervisor.js";

const current = new AsyncLocalStorage();
const sinks = new Map();

const { run } = SinkSupervisor.prototype;
SinkSupervisor.prototype.run = async function (...args) {
  const sink = { left: Number(/\d+$/.exec(this.sink.name)[0]), steps: 0 };
  sinks.set(this.sink.name, sink);
  await run.apply(this, args);
  sink.ended = true;
  await new Promise(() => undefined);
};

const { connect } = ConfiguredSink.prototype;
ConfiguredSink.prototype.connect = async function (...args) {
  const connected = await connect.apply(this, args);
  const watch = (object, method) => {
    const original = object[method];
    object[method] = (...given) => current.run(sinks.get(this.name), () => original.apply(object, given));
  };
  for (const method of ["open", "deliver"]) watch(connected, method);
  if (connected.blocks) for (const method of ["write", "replace"]) watch(connected.blocks, method);
  return connected;
};

const reached = (sink) => (sink.crashed ||= ++sink.steps === sink.left);
const never = () => new Promise(() => undefined);

function count(prototype, ...methods) {
  for (const method of methods) {
    const original = prototype[method];
    prototype[method] = async function (...args) {
      const sink = current.getStore();
      if (sink === undefined) return original.apply(this, args);
      if (reached(sink)) await never();
      // A write to a file can also be torn.
      if (method === "write" && reached(sink))
        await original.call(this, args[0], args[1], args[2] >> 1, args[3]).then(never);
      const result = await current.exit(() => original.apply(this, args));
      if (reached(sink)) await never();
      return result;
    };
  }
}

const file = await open(fileURLToPath(import.meta.url));
count(Object.getPrototypeOf(file), "write", "datasync", "truncate");
await file.close();
count(LocalStore.prototype, "create", "remove", "move");
count(Session.prototype, "query", "copy");
const lance = createRequire(import.meta.url)("../../node_modules/@lancedb/lancedb/dist/native.js");
count(lance.Table.prototype, "add", "delete", "createIndex", "alterColumns", "updateFieldMetadata", "restore");
count(lance.NativeMergeInsertBuilder.prototype, "execute");
count(Endpoint.prototype, "post");
count(RedisConnection.prototype, "script");
count(BrokerConnection.prototype, "initProducer", "addToTransaction", "produce", "endTransaction");

setInterval(() => {
  if (sinks.size === 0 || ![...sinks.values()].every((sink) => sink.crashed || sink.ended)) return;
  writeSync(1, JSON.stringify([...sinks].flatMap(([name, sink]) => (sink.crashed ? name : []))));
  process.kill(process.pid, "SIGKILL");
}, 50);
