/**
 * What the processes around a sink tell each other, through Redis or the state folder. None of it moves a
 * checkpoint, so a notice that is damaged, or in a format that this release does not know, reads as none.
 */
import { sinkFolder } from "../../connectors/objects/checkpoint-log.js";
import type { ObjectStore } from "../../connectors/objects/object-store.js";
import { membersOf } from "../../feed/values/json-reader.js";
import type { SinkError, SinkState, SinkVerification } from "../client/api.js";
import { hasDied, type ProcessId, thisProcess } from "../process/process-id.js";

const FORMAT = 1;
/** A worker reports at least this often. */
export const REPORT_MS = 5000;
const STALE_MS = 3 * REPORT_MS;

export interface Report {
  readonly state: SinkState;
  readonly checkpoint?: string | undefined;
  readonly last_error?: SinkError | undefined;
}

export interface PostedReport extends Report, ProcessId {
  /** Milliseconds since 1970. */
  readonly at: number;
}

/** A command asks workers to leave the sink alone until then. Any new one also gives a stopped sink another try. */
export interface Pause {
  readonly id: string;
  readonly until: number;
}

/** A sink with `start: now` has found that its source or branch does not exist yet. */
export interface Wait {
  /** A digest of what it waits for. */
  readonly place: string;
  /** Main's newest commit at that moment, if only the branch was missing. */
  readonly main: string | undefined;
}

export class NoticeBoard {
  constructor(private readonly notices: Pick<ObjectStore, "read" | "overwrite">) {}

  async report(sink: string): Promise<PostedReport | undefined> {
    return (await this.read(sink, "report")) as PostedReport | undefined;
  }

  postReport(sink: string, report: Report): Promise<void> {
    return this.post(sink, "report", { ...report, ...thisProcess(), at: Date.now() });
  }

  async pause(sink: string): Promise<Pause | undefined> {
    return (await this.read(sink, "pause")) as Pause | undefined;
  }

  postPause(sink: string, pause: Pause): Promise<void> {
    return this.post(sink, "pause", pause);
  }

  async wait(sink: string): Promise<Wait | undefined> {
    const { place, main }: Record<string, unknown> = { ...(await this.read(sink, "wait")) };
    return typeof place === "string" ? { place, main: typeof main === "string" ? main : undefined } : undefined;
  }

  /** Undefined ends it. */
  postWait(sink: string, wait: Wait | undefined): Promise<void> {
    return this.post(sink, "wait", wait ?? {});
  }

  async verification(sink: string): Promise<SinkVerification | undefined> {
    const { result }: { result?: SinkVerification } = { ...(await this.read(sink, "verification")) };
    return result;
  }

  postVerification(sink: string, result: SinkVerification): Promise<void> {
    return this.post(sink, "verification", { result });
  }

  /** For a sink of a whole database: the tables that it has had. */
  async tables(sink: string): Promise<string[]> {
    const { tables = [] }: { tables?: string[] } = { ...(await this.read(sink, "tables")) };
    return tables;
  }

  postTables(sink: string, tables: readonly string[]): Promise<void> {
    return this.post(sink, "tables", { tables });
  }

  private async read(sink: string, notice: string): Promise<object | undefined> {
    const fields = membersOf(String(await this.notices.read(`${sinkFolder(sink)}/${notice}`)));
    return fields.get("format") === FORMAT ? Object.fromEntries(fields) : undefined;
  }

  private post(sink: string, notice: string, fields: object): Promise<void> {
    const text = JSON.stringify({ format: FORMAT, ...fields });
    return this.notices.overwrite(`${sinkFolder(sink)}/${notice}`, Buffer.from(text));
  }
}

/** Whether the report's author is, by all signs, still at work on the sink. */
export function isAtWork(report: PostedReport | undefined): report is PostedReport {
  if (report === undefined || ["stopped", "idle", "paused"].includes(report.state)) return false;
  return Date.now() - report.at < STALE_MS && !hasDied(report);
}
