/** A real kube-apiserver and its etcd, on loopback, with no nodes. It validates and stores, and runs nothing. */
import { type ChildProcess, execFile, spawn } from "node:child_process";
import { generateKeyPairSync, randomUUID } from "node:crypto";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { freeAddresses } from "./ports.js";

const CACHE = fileURLToPath(new URL("../../.cache/", import.meta.url));
const START_TIMEOUT_MS = 150_000;

export interface RunningCluster {
  readonly kubeconfig: string;
  /** Rejects with kubectl's own words. */
  kubectl(args: string[], input?: string): Promise<string>;
  stop(): Promise<void>;
}

export const deployTool = (name: string): string => join(CACHE, "deploy/bin", name);

export function missingForDeploy(): string[] {
  return existsSync(join(CACHE, "deploy/installed")) ? [] : ["Helm and its kin (test/rig/fetch-conda.sh deploy)"];
}

export function missingForCluster(): string[] {
  const crds = existsSync(join(CACHE, "crds/installed")) ? [] : ["the operator's CRDs (test/rig/fetch-crds.sh)"];
  return [...missingForDeploy(), ...crds];
}

/** It knows the Prometheus operator's ServiceMonitor and PrometheusRule. */
export async function startCluster(): Promise<RunningCluster> {
  const folder = await mkdtemp(join(tmpdir(), "graphfeed-kube-"));
  const [api = "", etcd = "", peer = ""] = await freeAddresses(3);
  const [kubeconfig, token] = [join(folder, "kubeconfig"), randomUUID()];
  const { privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
  await writeFile(join(folder, "accounts.key"), privateKey.export({ type: "sec1", format: "pem" }));
  await writeFile(join(folder, "tokens.csv"), `${token},tester,1,system:masters\n`);
  const cluster = { server: `https://${api}`, "certificate-authority": join(folder, "apiserver.crt") };
  const settings = {
    apiVersion: "v1",
    kind: "Config",
    "current-context": "test",
    clusters: [{ name: "test", cluster }],
    users: [{ name: "test", user: { token } }],
    contexts: [{ name: "test", context: { cluster: "test", user: "test" } }],
  };
  await writeFile(kubeconfig, JSON.stringify(settings), { mode: 0o600 });

  const env = { HOME: folder, KUBECONFIG: kubeconfig };
  let log = "";
  const launch = (name: string, flags: Record<string, string>): ChildProcess => {
    const args = Object.entries(flags).map(([flag, value]) => `--${flag}=${value}`);
    const child = spawn(deployTool(name), args, { cwd: folder, env, stdio: ["ignore", "ignore", "pipe"] });
    child.stderr.on("data", (chunk: Buffer) => (log = log.slice(-4000) + chunk.toString()));
    return child;
  };
  const servers = [
    launch("etcd", {
      "data-dir": "etcd",
      "listen-client-urls": `http://${etcd}`,
      "advertise-client-urls": `http://${etcd}`,
      "listen-peer-urls": `http://${peer}`,
      "initial-advertise-peer-urls": `http://${peer}`,
      "initial-cluster": `default=http://${peer}`,
    }),
    launch("kube-apiserver", {
      "etcd-servers": `http://${etcd}`,
      "bind-address": "127.0.0.1",
      "advertise-address": "127.0.0.1",
      "secure-port": api.slice(api.indexOf(":") + 1),
      // It would want an address that is not loopback.
      "endpoint-reconciler-type": "none",
      "cert-dir": folder,
      "token-auth-file": "tokens.csv",
      "authorization-mode": "RBAC",
      "service-account-issuer": `https://${api}`,
      "service-account-key-file": "accounts.key",
      "service-account-signing-key-file": "accounts.key",
      "service-cluster-ip-range": "10.96.0.0/24",
    }),
  ];
  const kill = (): void => servers.forEach((server) => server.kill("SIGKILL"));
  process.once("exit", kill);
  const stop = async (): Promise<void> => {
    process.off("exit", kill);
    for (const server of servers) if (server.kill("SIGKILL")) await once(server, "exit");
    await rm(folder, { recursive: true, force: true });
  };
  const kubectl = async (args: string[], input = ""): Promise<string> => {
    const running = promisify(execFile)(deployTool("kubectl"), args, { env, maxBuffer: 2 ** 26 });
    running.child.stdin?.on("error", () => undefined).end(input);
    return (await running).stdout;
  };

  try {
    const deadline = performance.now() + START_TIMEOUT_MS;
    while ((await kubectl(["get", "--raw=/readyz"]).catch(() => "")) !== "ok") {
      if (performance.now() > deadline || servers.some(({ exitCode }) => exitCode !== null))
        throw new Error(`kube-apiserver did not start:\n${log}`);
      await sleep(400);
    }
    await kubectl(["create", "--validate=false", "--filename", join(CACHE, "crds")]);
    await kubectl(["wait", "--for=condition=Established", "--timeout=120s", "--all", "crd"]);
  } catch (error) {
    await stop();
    throw error;
  }
  return { kubeconfig, kubectl, stop };
}
