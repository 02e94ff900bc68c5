/** Real Kafka brokers for tests, and a reader that shares no code with the sink. */

import { execFile, spawn, spawnSync, type ChildProcess } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { describeNeeding } from "./needs.js";

export interface RunningKafka {
  readonly brokers: string[];
  stop(): Promise<void>;
}

export interface TopicRecord {
  readonly partition: number;
  readonly offset: number;
  readonly key: string | null;
  readonly value: string | null;
}

const run = promisify(execFile);
const JARS = fileURLToPath(new URL("../../.cache/kafka", import.meta.url));
const JAVA_OPTIONS = ["-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-cp", join(JARS, "*")];
const START_TIMEOUT_MS = 150_000;

export function describeWithKafka(name: string, suite: () => void): void {
  describeNeeding(missingTools(), name, suite);
}

function missingTools(): string[] {
  const missing: string[] = [];
  const java = spawnSync("java", ["--version"], { encoding: "utf8" });
  if (java.status !== 0 || Number(/\d+/.exec(java.stdout)?.[0]) < 17) {
    missing.push("Java 17 or later (apt-get install default-jre-headless)");
  }
  if (!existsSync(join(JARS, "pom.xml"))) missing.push("Kafka's jars (run test/rig/fetch-kafka.sh)");
  if (spawnSync("kcat", ["-V"]).status !== 0) missing.push("kcat (apt-get install kcat)");
  return missing;
}

/** Starts a cluster whose nodes are numbered from 1. Node 1 is also the controller. */
export async function startKafka(nodes = 1): Promise<RunningKafka> {
  const folder = await mkdtemp(join(tmpdir(), "graphfeed-kafka-"));
  const addresses = await freeAddresses(nodes + 1);
  const controller = addresses.slice(0, 1).join();
  const brokers = addresses.slice(1);
  const clusterId = randomBytes(16).toString("base64url");
  const processes: ChildProcess[] = [];

  const kill = (): void => processes.forEach((child) => child.kill("SIGKILL"));
  const stop = async (): Promise<void> => {
    process.off("exit", kill);
    const running = processes.filter((child) => child.exitCode === null && child.signalCode === null);
    const exits = running.map((child) => once(child, "exit"));
    kill();
    await Promise.all(exits);
    await rm(folder, { recursive: true, force: true });
  };
  process.once("exit", kill);

  try {
    const files = await Promise.all(
      brokers.map(async (address, index) => {
        const file = join(folder, `${index + 1}.properties`);
        await writeFile(file, properties(index + 1, address, controller, folder));
        const format = ["kafka.tools.StorageTool", "format", `--cluster-id=${clusterId}`, "--config", file];
        await run("java", [...JAVA_OPTIONS, ...format]);
        return file;
      }),
    );
    processes.push(...files.map((file) => spawn("java", [...JAVA_OPTIONS, "kafka.Kafka", file])));
    await Promise.all(processes.map(started));
  } catch (error) {
    await stop();
    throw error;
  }
  return { brokers, stop };
}

function properties(node: number, address: string, controller: string, folder: string): string {
  return `
node.id=${node}
process.roles=${node === 1 ? "broker,controller" : "broker"}
listeners=PLAINTEXT://${address}${node === 1 ? `,CONTROLLER://${controller}` : ""}
advertised.listeners=PLAINTEXT://${address}
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
controller.listener.names=CONTROLLER
controller.quorum.voters=1@${controller}
log.dirs=${join(folder, `data-${node}`)}
auto.create.topics.enable=false
offsets.topic.replication.factor=1
offsets.topic.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
transaction.state.log.num.partitions=2
transaction.abort.timed.out.transaction.cleanup.interval.ms=100
group.initial.rebalance.delay.ms=0
log.cleaner.backoff.ms=200
log.cleaner.dedupe.buffer.size=4194304
`;
}

function started(broker: ChildProcess): Promise<void> {
  return new Promise((resolve, reject) => {
    let output = "";
    const fail = (what: string): void => {
      clearTimeout(timer);
      reject(new Error(`Kafka ${what}:\n${output}`));
    };
    const timer = setTimeout(fail, START_TIMEOUT_MS, "did not start in time");
    // The listeners stay after the start: a broker whose pipe is full stops answering.
    const read = (chunk: Buffer): void => {
      output = output.slice(-8000) + chunk.toString();
      if (!output.includes("Kafka Server started")) return;
      clearTimeout(timer);
      resolve();
    };
    broker.stdout?.on("data", read);
    broker.stderr?.on("data", read);
    broker.once("error", (error) => fail(`could not be run (${error.message})`));
    broker.once("close", () => fail("exited while starting"));
  });
}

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

/** What a `read_committed` consumer sees now, by partition and then offset. Rejects if the topic does not exist. */
export async function readTopic(brokers: readonly string[], topic: string): Promise<TopicRecord[]> {
  const settings = ["isolation.level=read_committed", "fetch.wait.max.ms=10", "check.crcs=true"];
  const consume = ["-C", "-b", brokers.join(","), "-t", topic, "-o", "beginning", "-e", "-q"];
  // Lengths, not separators, delimit keys and values, which may hold any byte. A length of -1 is null.
  const format = ["-f", "%p %o %K %S\\n%k%s"];
  const { stdout } = await run("kcat", [...consume, ...format, ...settings.flatMap((setting) => ["-X", setting])], {
    encoding: "buffer",
    maxBuffer: 2 ** 30,
    timeout: 60_000,
    // kcat answers SIGTERM by exiting 0, which would pass a partial read off as the whole topic.
    killSignal: "SIGKILL",
  });

  let position = 0;
  const take = (length: number): string | null =>
    length < 0 ? null : stdout.toString("utf8", position, (position += length));
  const records: TopicRecord[] = [];
  while (position < stdout.length) {
    const header = take(stdout.indexOf("\n", position) + 1 - position);
    const fields = /^(\d+) (\d+) (-?\d+) (-?\d+)\n$/.exec(header ?? "");
    if (fields === null) throw new Error(`kcat's output is unreadable at byte ${position}`);
    records.push({
      partition: Number(fields[1]),
      offset: Number(fields[2]),
      key: take(Number(fields[3])),
      value: take(Number(fields[4])),
    });
  }
  return records.sort((a, b) => a.partition - b.partition || a.offset - b.offset);
}
