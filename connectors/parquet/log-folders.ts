/** The folders of a change log, one for each type, and the names of their files. Both are a stored format. */
import type { ShownType } from "../../feed/blocks.js";
import { GraphfeedError } from "../../feed/errors.js";
import { withDigest } from "../../feed/mirror/layout.js";
import type { EntityKind } from "../../feed/source.js";
import type { ObjectStore } from "../objects/object-store.js";

const FILE_NAME = /^\d{12,}-(\d{12,})\.(\d+)\.parquet$/;

export interface LogFolder {
  readonly name: string;
  readonly kind: EntityKind;
  /** Null once the type has been dropped. A later type of that name goes on in the folder. */
  typeId: string | null;
  typeName: string;
  /** The last version and the last number that a file's name has. */
  version: number;
  number: number;
}

export class LogFolders {
  readonly all: LogFolder[];

  /** With `adopts`, files that are found in a new type's folder count as this sink's. */
  constructor(
    private readonly objects: ObjectStore,
    recorded: readonly LogFolder[],
    private readonly adopts: boolean,
  ) {
    this.all = recorded.map((folder) => ({ ...folder }));
  }

  /** A type keeps its folder when it is renamed, so that one folder holds the whole history of its rows. */
  async of({ id, kind, name: typeName }: ShownType): Promise<LogFolder> {
    let folder = this.all.find(({ typeId }) => typeId === id);
    for (let name = folderName(kind, typeName); folder === undefined; name += "_") {
      const namesake = this.all.find((other) => other.name === name);
      if (namesake === undefined)
        this.all.push((folder = { name, kind, typeId: id, typeName, ...(await this.lastIn(name)) }));
      else if (namesake.typeId === null) folder = namesake;
    }
    return Object.assign(folder, { typeId: id, typeName });
  }

  /** In the order of the log. */
  async filesIn(folder: string): Promise<string[]> {
    return (await this.objects.list(folder)).filter((name) => FILE_NAME.test(name)).sort();
  }

  async requireUnused(kind: EntityKind, typeName: string): Promise<void> {
    const name = folderName(kind, typeName);
    if (!this.all.some((folder) => folder.name === name)) await this.lastIn(name);
  }

  private async lastIn(folder: string): Promise<Pick<LogFolder, "version" | "number">> {
    const [, version = 0, number = 0] = FILE_NAME.exec((await this.filesIn(folder)).at(-1) ?? "") ?? [];
    if (number === 0 || this.adopts) return { version: Number(version), number: Number(number) };
    throw new GraphfeedError(
      "conflict",
      `${this.objects.locate(folder)} holds a change log that this sink's checkpoint does not know, so this is not a first run. ` +
        "Choose another folder. A sink in a configuration can instead continue in this one, with graphfeed sink snapshot",
      { reason: "foreign_table" },
    );
  }
}

/** The key of the folder's next file. The number tells apart the files of a commit that needs several. */
export function nextFile(folder: LogFolder, first: number, last: number): string {
  const digits = (value: number, count: number): string => String(value).padStart(count, "0");
  folder.version = last;
  return `${folder.name}/${digits(first, 12)}-${digits(last, 12)}.${digits(++folder.number, 8)}.parquet`;
}

function folderName(kind: EntityKind, name: string): string {
  const plain = name.replace(/[^\w.-]/g, "_").slice(0, 100);
  return `${kind}.${plain === name ? name : withDigest(plain, name)}`;
}
