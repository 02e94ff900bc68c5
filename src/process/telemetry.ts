import { type DestinationStream, type Logger, pino } from "pino";
import { collectDefaultMetrics, Counter, Registry } from "prom-client";
import { onDecline } from "../../connectors/lance/declines.js";
import { badRequest } from "../../feed/errors.js";
import { setting } from "./environment.js";

const LEVELS = ["debug", "info", "warn", "error", "silent"];

export interface Telemetry {
  readonly log: Logger;
  readonly metrics: Registry;
}

/** Logs are JSON lines on standard error. Standard output is left to the line that gives the address. */
export function processTelemetry(): Telemetry {
  const level = setting("LOG_LEVEL") ?? "info";
  if (!LEVELS.includes(level)) throw badRequest(`GRAPHFEED_LOG_LEVEL must be one of ${LEVELS.join(", ")}`);
  const metrics = new Registry();
  collectDefaultMetrics({ register: metrics, prefix: "graphfeed_" });
  const formatters = { level: (label: string) => ({ level: label }) };
  const log = pino({ level, formatters, timestamp: pino.stdTimeFunctions.isoTime }, standardError());
  const declines = new Counter({
    name: "graphfeed_direct_reads_declined_total",
    help: "Times that a few rows could not be read straight from their files, so that Lance read them",
    labelNames: ["reason"],
    registers: [metrics],
  });
  onDecline(({ reason, unexpected }) => {
    declines.inc({ reason });
    if (unexpected !== undefined) log.warn({ err: unexpected }, "reading rows without Lance failed");
  });
  return { log, metrics };
}

/** The lines of one turn of the event loop leave in one write, which under load costs as much as a request. */
function standardError(): DestinationStream {
  const { stderr } = process;
  const flush = (): void => stderr.uncork();
  process.on("exit", flush);
  return {
    write: (line) => {
      if (stderr.writableCorked === 0) {
        stderr.cork();
        setImmediate(flush);
      }
      stderr.write(line);
    },
  };
}
