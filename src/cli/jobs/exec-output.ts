/**
 * `--exec`. Events are gathered in a temporary file first, and that is the command's standard input. Through a pipe, a
 * feed that failed part-way would look to the command like one that had ended.
 */
import type { FileHandle } from "node:fs/promises";
import { tmpdir } from "node:os";
import { writeAt } from "../../../connectors/objects/durable-files.js";
import { writingIn } from "../../../connectors/objects/no-space.js";
import { openNameless } from "../../../connectors/objects/temp-spill.js";
import type { TypedPage } from "../../../feed/blocks.js";
import type { JobOutput } from "./cursor-keeper.js";
import { EventPrinter } from "./event-printer.js";
import { ExecCommand } from "./exec-command.js";

export class ExecOutput implements JobOutput {
  readonly eager = false;
  readonly salvages = true;
  private events = this.newPrinter();
  private file: FileHandle | undefined;
  private written = 0;
  private whole = 0;

  constructor(private readonly command: ExecCommand) {}

  async write(page: TypedPage): Promise<void> {
    await this.events.page(page);
    if (page.cursor !== undefined) this.whole = this.written;
  }

  async settle(): Promise<void> {
    const { file, whole } = this;
    try {
      if (file === undefined || whole === 0) return;
      await file.truncate(whole);
      await this.command.run(file);
    } finally {
      await this.close();
    }
  }

  async close(): Promise<void> {
    const { file } = this;
    [this.file, this.written, this.whole, this.events] = [undefined, 0, 0, this.newPrinter()];
    await file?.close();
  }

  private newPrinter(): EventPrinter {
    return new EventPrinter(async (bytes) => {
      await writingIn(tmpdir(), async () => writeAt((this.file ??= await openNameless()), bytes, this.written));
      this.written += bytes.length;
    });
  }
}
