/** Real Kafka brokers for tests and benchmarks, and a reader that shares no code with the sink. */

import { execFile, spawn, spawnSync, type ChildProcess } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve as resolvePath } from "node:path";
import { promisify } from "node:util";
import { freeAddresses } from "./ports.js";

export interface RunningKafka {
  readonly brokers: string[];
  /** The first node's further listeners, by name. */
  readonly listeners: Record<string, string>;
  /** Ends a node with the signal, and starts it again on its own data. */
  restart(node: number, signal: NodeJS.Signals): Promise<void>;
  stop(): Promise<void>;
}

export interface KafkaSetup {
  /** Further listeners of a single node: each one's security protocol, by name. */
  readonly listeners?: Record<string, string>;
  /** Lines that are added to each node's properties. */
  readonly properties?: string;
  /** Further arguments for formatting the storage. */
  readonly format?: string[];
}

export interface TopicRecord {
  readonly partition: number;
  readonly offset: number;
  readonly key: string | null;
  readonly value: string | null;
}

const run = promisify(execFile);
/** npm runs its scripts in the project's folder. */
const JARS = resolvePath(".cache/kafka");
/** Chosen for a quick start. Verifying the bytecode would take a third of it. */
export const JAVA_OPTIONS = [
  "-Xmx512m",
  "-XX:+UseSerialGC",
  "-XX:TieredStopAtLevel=1",
  "-XX:+UnlockDiagnosticVMOptions",
  "-XX:-BytecodeVerificationRemote",
  "-cp",
  join(JARS, "*"),
];
const START_TIMEOUT_MS = 150_000;

export function missingForKafka(): string[] {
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
export async function startKafka(nodes = 1, setup: KafkaSetup = {}): Promise<RunningKafka> {
  const folder = await mkdtemp(join(tmpdir(), "graphfeed-kafka-"));
  const names = Object.keys(setup.listeners ?? {});
  const [controller = "", ...addresses] = await freeAddresses(1 + nodes + names.length);
  const brokers = addresses.slice(0, nodes);
  const listeners = Object.fromEntries(names.map((name, index) => [name, addresses[nodes + index] ?? ""]));
  const clusterId = randomBytes(16).toString("base64url");
  const processes = new Map<number, ChildProcess>();
  const fileOf = (node: number): string => join(folder, `${node}.properties`);

  const launch = (node: number): Promise<void> => {
    const child = spawn("java", [...JAVA_OPTIONS, "kafka.Kafka", fileOf(node)]);
    processes.set(node, child);
    return started(child);
  };
  const end = async (child: ChildProcess | undefined, signal: NodeJS.Signals): Promise<void> => {
    if (child?.kill(signal) === true) await once(child, "exit");
  };
  const kill = (): void => processes.forEach((child) => child.kill("SIGKILL"));
  const stop = async (): Promise<void> => {
    process.off("exit", kill);
    await Promise.all([...processes.values()].map((child) => end(child, "SIGKILL")));
    await rm(folder, { recursive: true, force: true });
  };
  process.once("exit", kill);

  try {
    await Promise.all(
      brokers.map(async (address, index) => {
        const file = fileOf(index + 1);
        const served = Object.entries({ PLAINTEXT: address, ...listeners }).map(([name, at]) => `${name}://${at}`);
        await writeFile(file, properties(index + 1, served.join(), controller, folder, setup));
        const format = ["kafka.tools.StorageTool", "format", `--cluster-id=${clusterId}`, "--config", file];
        await run("java", [...JAVA_OPTIONS, ...format, ...(setup.format ?? [])]);
      }),
    );
    await Promise.all(brokers.map((_, index) => launch(index + 1)));
  } catch (error) {
    await stop();
    throw error;
  }
  const restart = async (node: number, signal: NodeJS.Signals): Promise<void> => {
    await end(processes.get(node), signal);
    await launch(node);
  };
  return { brokers, listeners, restart, stop };
}

function properties(node: number, served: string, controller: string, folder: string, setup: KafkaSetup): string {
  const protocols = Object.entries({ PLAINTEXT: "PLAINTEXT", CONTROLLER: "PLAINTEXT", ...setup.listeners });
  return `
node.id=${node}
process.roles=${node === 1 ? "broker,controller" : "broker"}
listeners=${served}${node === 1 ? `,CONTROLLER://${controller}` : ""}
advertised.listeners=${served}
listener.security.protocol.map=${protocols.map((pair) => pair.join(":")).join()}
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
${setup.properties ?? ""}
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
