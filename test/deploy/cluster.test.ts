import { afterAll, beforeAll, expect, it } from "vitest";
import { missingForCluster, startCluster } from "../rig/kubernetes.js";
import { describeNeeding } from "../rig/needs.js";
import { CHART, EVERYTHING, helm, renderAs, S3, VOLUME } from "./chart.js";

describeNeeding(missingForCluster(), "a real kube-apiserver", () => {
  let cluster;
  const apply = (text) =>
    cluster.kubectl(["apply", "--server-side", "--dry-run=server", "--validate=strict", "--filename=-"], text);
  // Pod Security only warns about a Deployment, so its pods are offered as they would be by its controller.
  const asPods = (pods) =>
    Object.entries(pods)
      .map(([name, { metadata, spec }]) => ({ metadata: { ...metadata, name, namespace: "feeds" }, spec }))
      .map((pod) => JSON.stringify({ apiVersion: "v1", kind: "Pod", ...pod }))
      .join("\n");
  const install = (release, ...layers) =>
    helm(["upgrade", "--install", release, CHART, "--namespace", "feeds"], layers, cluster.kubeconfig);
  const names = async (kinds, release) => {
    const selector = `--selector=app.kubernetes.io/instance=${release}`;
    const found = await cluster.kubectl(["get", kinds, "--namespace=feeds", selector, "--output=name"]);
    return found.split("\n").filter(Boolean);
  };

  beforeAll(async () => {
    cluster = await startCluster();
    const metadata = { name: "feeds", labels: { "pod-security.kubernetes.io/enforce": "restricted" } };
    const namespace = JSON.stringify({ apiVersion: "v1", kind: "Namespace", metadata });
    await cluster.kubectl(["create", "--filename=-"], namespace);
  });
  afterAll(() => cluster?.stop());

  it.each([
    ["S3", "shop", S3, 14],
    ["volume", `1.${"long-".repeat(10)}x`, VOLUME, 11],
  ])("takes the %s shape with strict fields, and its pods as restricted", async (_shape, release, values, count) => {
    const { text, pods } = await renderAs(release, "feeds", [values, EVERYTHING]);
    expect((await apply(text)).trim().split("\n").length).toBe(count);
    expect(await install(release, values, EVERYTHING)).toMatch(/rollout status [^]*graphfeed config check/);
    expect((await apply(asPods(pods))).match(/^pod\//gm)).toHaveLength(Object.keys(pods).length);
  });

  it("would refuse a mistyped field, in the operator's kinds too, and a pod that may be root", async () => {
    const { text, pods } = await renderAs("probe", "feeds", [S3, EVERYTHING]);
    const mistyped = text
      .replace("readinessProbe:", "readyProbe:")
      .replace("relabelings:", "relabellings:")
      .replace("for: 5m", "for: soon");
    await expect(apply(mistyped)).rejects.toThrow(/(?=[^]*readyProbe)(?=[^]*relabellings)(?=[^]*soon)/);
    await cluster.kubectl(["create", "serviceaccount", "probe-graphfeed", "--namespace=feeds"]);
    delete pods.server.spec.securityContext.runAsNonRoot;
    await expect(apply(asPods(pods))).rejects.toThrow('violates PodSecurity "restricted');
  });

  it("upgrades a release from one shape to the other, and keeps its claim when it is uninstalled", async () => {
    const kinds = "deployments,persistentvolumeclaims";
    await install("moved", S3);
    expect(await names(kinds, "moved")).toEqual([
      "deployment.apps/moved-graphfeed-server",
      "deployment.apps/moved-graphfeed-worker",
    ]);
    await install("moved", VOLUME);
    const claim = "persistentvolumeclaim/moved-graphfeed";
    expect(await names(kinds, "moved")).toEqual(["deployment.apps/moved-graphfeed-server", claim]);
    await helm(["uninstall", "moved", "--namespace", "feeds"], [], cluster.kubeconfig);
    const deleted = ["get", claim, "--namespace=feeds", "--output=jsonpath={.metadata.deletionTimestamp}"];
    expect([await names(kinds, "moved"), await cluster.kubectl(deleted)]).toEqual([[claim], ""]);
  });
});
