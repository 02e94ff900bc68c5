import type { Registry } from "prom-client";
import { Type } from "../../../connectors/typebox/typebox.js";
import { GraphfeedError } from "../../../feed/errors.js";
import { FORMAT } from "../../graph/store/frame.js";
import { VERSION } from "../../process/version.js";
import type { App } from "../http-server.js";
import { answers } from "../shapes.js";

/** Answers what is wrong, or nothing when all is ready. */
export type Readiness = () => Promise<string | undefined>;

export function operationRoutes(app: App, metrics: Registry, troubleNow: Readiness): void {
  const Health = Type.Object({
    status: Type.String(),
    version: Type.String(),
    internal_schema_version: Type.Integer(),
  });
  app.get("/healthz", { schema: { summary: "The process is alive", security: [], response: answers(Health) } }, () => ({
    status: "ok",
    version: VERSION,
    internal_schema_version: FORMAT,
  }));

  const Ready = Type.Object({ ready: Type.Boolean(), status: Type.String() });
  const readiness = { summary: "It can do its work", security: [], response: answers(Ready) };
  app.get("/readyz", { schema: readiness }, async () => {
    const trouble = await troubleNow();
    if (trouble !== undefined) throw new GraphfeedError("service_unavailable", trouble, { ready: false });
    return { ready: true, status: "ready" };
  });

  const response = { 200: { description: "Prometheus text", content: { "text/plain": { schema: Type.String() } } } };
  app.get("/metrics", { schema: { summary: "Metrics", security: [], response } }, async (_request, reply) =>
    reply.type(metrics.contentType).send(await metrics.metrics()),
  );
}
