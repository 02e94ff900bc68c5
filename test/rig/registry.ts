/** A real Schema Registry for tests and benchmarks: Apicurio's, through its Confluent API. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { freeAddresses } from "./ports.js";

export interface RunningRegistry {
  readonly url: string;
  stop(): Promise<void>;
}

const FOLDER = resolve(".cache/registry");
const START_TIMEOUT_MS = 150_000;

export function missingForRegistry(): string[] {
  return existsSync(`${FOLDER}/built`) ? [] : ["a Schema Registry (run test/rig/fetch-registry.sh)"];
}

/** It holds new versions to backward compatibility, as Confluent's does by default. */
export async function startRegistry(): Promise<RunningRegistry> {
  const [address = ""] = await freeAddresses(1);
  const listen = ["-Dquarkus.http.host=127.0.0.1", `-Dquarkus.http.port=${address.split(":")[1]}`];
  const java = ["-Xmx256m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", ...listen];
  const child = spawn("java", [...java, "-jar", `${FOLDER}/target/registry-1-runner.jar`], { stdio: "ignore" });
  const kill = (): boolean => child.kill("SIGKILL");
  process.once("exit", kill);
  const stop = async (): Promise<void> => {
    process.off("exit", kill);
    if (kill()) await once(child, "exit");
  };
  const url = `http://${address}/apis/ccompat/v6`;
  const request = {
    method: "PUT",
    headers: { "Content-Type": "application/json" },
    body: '{"compatibility":"BACKWARD"}',
  };
  for (const end = Date.now() + START_TIMEOUT_MS; child.exitCode === null && Date.now() < end; await delay(200))
    if ((await fetch(`${url}/config`, request).catch(() => undefined))?.ok === true) return { url, stop };
  await stop();
  throw new Error("the Schema Registry did not start");
}
