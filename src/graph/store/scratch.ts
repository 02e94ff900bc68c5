import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Datasets } from "../../../connectors/lance/datasets.js";
import { LocalStore } from "../../../connectors/objects/local-store.js";

/**
 * A temporary folder in which Lance writes a dataset of one chunk that is meant for S3. Copying it there takes fewer
 * requests than letting Lance write there, and reading the files back for their checksums.
 */
export class Scratch {
  readonly objects: LocalStore;
  readonly datasets: Datasets;

  /** Undefined on a machine that has no place for one. */
  static make(): Promise<Scratch | undefined> {
    return mkdtemp(join(tmpdir(), "graphfeed-")).then(
      (folder) => new Scratch(folder),
      () => undefined,
    );
  }

  private constructor(private readonly folder: string) {
    this.objects = new LocalStore(folder);
    this.datasets = new Datasets(this.objects.locate("data"));
  }

  remove(): Promise<void> {
    return rm(this.folder, { recursive: true, force: true }).catch(() => undefined);
  }
}
