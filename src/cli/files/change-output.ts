import type { TypedPage } from "../../../feed/blocks.js";
import { arrowStreams } from "../../../feed/encode/arrow-streams.js";
import type { JobOutput } from "../jobs/cursor-keeper.js";
import { type FileOutput, printsStreams } from "../options.js";
import { print, syncOutput } from "../output.js";
import { ChangeFiles, type HandOver } from "./change-files.js";

/** Where changes go in Arrow or Parquet: to files, or with `--out -` to standard output. */
export async function changeOutput(output: FileOutput, handOver: HandOver, cursorFile?: string): Promise<JobOutput> {
  return printsStreams({ format: output.format, out: output.folder })
    ? PRINTED_STREAMS
    : ChangeFiles.in(output, handOver, cursorFile);
}

const PRINTED_STREAMS: JobOutput = {
  eager: false,
  salvages: true,
  async write(page: TypedPage): Promise<void> {
    await Promise.all(
      arrowStreams(page)
        .filter(({ length }) => length > 0)
        .map(print),
    );
  },
  settle: () => Promise.resolve().then(syncOutput),
  close: () => Promise.resolve(),
};
