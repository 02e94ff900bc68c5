/** Does with a rendered pod what a kubelet would, with folders for volumes and a process for each container. */
import { mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { start } from "../support/command.js";
import { filesOf, tempFolder } from "../support/folders.js";

/** `secrets` holds each Secret's keys. `claims` gains a folder for each claim, which all pods share. */
export function node(rendered, secrets, claims = {}) {
  const secretValue = ({ name, key }) => secrets[name]?.[key] ?? expect.unreachable(`no key ${key} in ${name}`);

  function prepare({ spec }) {
    const root = tempFolder();
    const folders = Object.fromEntries(
      spec.volumes.map(({ name, persistentVolumeClaim: claim }) => [
        name,
        claim ? (claims[claim.claimName] ??= tempFolder()) : tempFolder(),
      ]),
    );
    const mounts = new Map(spec.containers[0].volumeMounts.map(({ name, mountPath }) => [mountPath, folders[name]]));
    const mountPaths = new RegExp(`(?<=^|")(${[...mounts.keys()].join("|")})(?=[/"]|$)`, "g");
    const mapped = (text) => text.replace(mountPaths, (path) => mounts.get(path));
    for (const { name, configMap, projected } of spec.volumes) {
      const { data = {} } = rendered.all("ConfigMap").find(({ metadata }) => metadata.name === configMap?.name) ?? {};
      for (const [file, text] of Object.entries(data)) writeFileSync(join(folders[name], file), mapped(text));
      for (const { secret } of projected?.sources ?? [])
        for (const { key, path } of secret.items)
          writeFileSync(join(folders[name], path), secretValue({ name: secret.name, key }));
    }
    mkdirSync(join(root, "home"));
    const readOnly = spec.containers[0].volumeMounts.filter((mount) => mount.readOnly).map(({ name }) => folders[name]);
    const before = readOnly.map(filesOf);

    const settings = (container) => {
      expect(container.volumeMounts).toEqual(spec.containers[0].volumeMounts);
      const env = { HOME: join(root, "home") };
      const expanded = (text) =>
        mapped(text.replace(/\$\$|\$\((\w+)\)/g, (whole, name) => (name ? (env[name] ?? whole) : "$")));
      for (const { secretRef } of container.envFrom ?? []) Object.assign(env, secrets[secretRef.name]);
      for (const { name, value, valueFrom } of container.env)
        env[name] = valueFrom ? secretValue(valueFrom.secretKeyRef) : expanded(value);
      const listens = `0.0.0.0:${container.ports?.[0].containerPort}`;
      return { env, args: container.args.map((arg) => (arg === listens ? "127.0.0.1:0" : expanded(arg))) };
    };
    const run = (container, own = undefined) => {
      const { env, args } = settings(container);
      // Anything else that it bound would be reachable from other machines.
      expect(args.join(" ")).not.toContain("0.0.0.0");
      const process = start(own?.map(mapped) ?? args, { env, cwd: join(root, "home") });
      onTestFinished(() => void process.child.kill("SIGKILL"));
      return process;
    };
    const finish = async (process) => {
      const ended = await process.ended;
      expect([readdirSync(join(root, "home")), readOnly.map(filesOf)], "what is read-only").toEqual([[], before]);
      return ended;
    };
    return { run, finish, mapped, ...settings(spec.containers[0]) };
  }

  const succeeded = ({ code, stdout, stderr }) => (expect(code, stderr).toBe(0), stdout);
  return {
    claims,
    /** The variables and arguments that the pod's container would get. */
    prepare: (component) => prepare(rendered.pods[component]),

    job: async (component) => {
      const { run, finish } = prepare(rendered.pods[component]);
      return succeeded(await finish(run(rendered.pods[component].spec.containers[0])));
    },

    /** Runs all the containers of a job's pod at once, and returns how each ended, by its name. */
    containers: async (component) => {
      const { run, finish } = prepare(rendered.pods[component]);
      const { containers } = rendered.pods[component].spec;
      return Object.fromEntries(await Promise.all(containers.map(async (one) => [one.name, await finish(run(one))])));
    },

    start: async (component) => {
      const { initContainers = [], containers } = rendered.pods[component].spec;
      const { run, finish, mapped } = prepare(rendered.pods[component]);
      for (const container of initContainers) succeeded(await finish(run(container)));
      const [container] = containers;
      const process = run(container);
      const url = `http://${(await process.printed("stdout", /ADDR=(.+)\n/))[1]}`;
      const probe = async ({ httpGet: { path, port } }) =>
        port === container.ports[0].name && (await fetch(url + path)).ok;
      return {
        url,
        mapped,
        /** Whether each of the three passes. */
        probes: () =>
          Promise.all([container.startupProbe, container.livenessProbe, container.readinessProbe].map(probe)),
        exec: async (...args) => succeeded(await finish(run(container, args))),
        stop: async () => (process.child.kill("SIGTERM"), (await finish(process)).code),
      };
    },
  };
}
