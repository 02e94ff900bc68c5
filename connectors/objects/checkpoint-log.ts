/**
 * The checkpoint of a sink whose output cannot hold one. It is a stored format: numbered records under
 * `sinks/<name>-<digest>/checkpoint/`, each `{"format":1,"checkpoint":"…","output":{…}}`. The numbering is the fence.
 */
import { hash, randomUUID } from "node:crypto";
import { GraphfeedError } from "../../feed/errors.js";
import { refuseNewerFormat, TakenOver } from "../../feed/sink.js";
import { membersOf } from "../../feed/values/json-reader.js";
import { NumberedLog } from "./numbered-log.js";
import type { ObjectStore } from "./object-store.js";

const FORMAT = 1;
const ATTEMPTS = 20;
/** Told from an empty record by identity. */
const DAMAGED: CheckpointRecord = {};

export interface CheckpointRecord {
  /** Absent until the first delivery. */
  readonly checkpoint?: string | undefined;
  /** What the sink must know about its output. */
  readonly output?: Readonly<Record<string, unknown>> | undefined;
}

/** The digest keeps apart names that differ only in case. */
export function sinkFolder(sink: string): string {
  return `sinks/${sink}-${hash("sha256", sink).slice(0, 8)}`;
}

/** The sinks that have a folder in this store. */
export async function sinksIn(objects: ObjectStore): Promise<string[]> {
  return (await objects.list("sinks")).map((folder) => folder.replace(/-[0-9a-f]{8}$/, ""));
}

export class CheckpointLog {
  private readonly log: NumberedLog;
  private number = 0;
  /** The last record may have been stored although its write failed. */
  private isUnsettled = false;

  constructor(
    private readonly objects: ObjectStore,
    sink: string,
  ) {
    this.log = new NumberedLog(objects, `${sinkFolder(sink)}/checkpoint`);
  }

  async peek(): Promise<CheckpointRecord> {
    return (await this.newest(false)).record;
  }

  /** Shuts out earlier writers, and answers the last record that any of them wrote. With `afresh`, a damaged one reads as none. */
  async claim(afresh: boolean): Promise<CheckpointRecord> {
    for (let attempt = 1; ; attempt++) {
      const { number, record } = await this.newest(afresh);
      this.number = number;
      try {
        // A damaged record must not turn into a first run, should the process end before its caller writes.
        // After a lost answer a writer knows its record by its bytes, so no two claims are alike.
        const claim = randomUUID();
        await this.append(
          record === DAMAGED ? `damaged ${claim}` : JSON.stringify({ format: FORMAT, ...record, claim }),
        );
        return record;
      } catch (error) {
        if (!(error instanceof TakenOver) || attempt === ATTEMPTS) throw error;
      }
    }
  }

  write(record: CheckpointRecord): Promise<void> {
    return this.append(JSON.stringify({ format: FORMAT, ...record }));
  }

  /** For a writer that has failed: throws `TakenOver` if a later `claim` may be the cause. */
  async requireClaim(): Promise<void> {
    const { number } = await this.newest(true).catch(() => ({ number: this.number }));
    if (number > this.number + Number(this.isUnsettled)) throw new TakenOver();
  }

  damaged(): GraphfeedError {
    return new GraphfeedError(
      "conflict",
      `the checkpoint in ${this.objects.locate(this.log.folder)} is damaged. Restore it, or choose a position with graphfeed sink reset`,
      { reason: "damaged_checkpoint" },
    );
  }

  private async append(text: string): Promise<void> {
    this.isUnsettled = true;
    if (!(await this.log.append(this.number, (key) => this.objects.create(key, Buffer.from(`${text}\n`)))))
      throw new TakenOver();
    [this.number, this.isUnsettled] = [this.number + 1, false];
  }

  private async newest(afresh: boolean): Promise<{ number: number; record: CheckpointRecord }> {
    const { number, record: bytes } = await this.log.newest((key) => this.objects.read(key));
    if (bytes === undefined) return { number, record: {} };
    const { format, checkpoint, output } = Object.fromEntries(membersOf(bytes.toString().replace(/^\uFEFF/, "")));
    refuseNewerFormat(format, FORMAT, this.objects.locate(this.log.folder));
    if (format === FORMAT && (checkpoint === undefined || typeof checkpoint === "string"))
      return {
        number,
        record: { checkpoint, output: output ? Object.fromEntries(Object.entries(output)) : undefined },
      };
    if (afresh) return { number, record: DAMAGED };
    throw this.damaged();
  }
}
