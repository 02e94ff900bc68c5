/**
 * The numbers of a job's change files. Its reader may move or remove anything in the folder, so the last number is also
 * kept outside it, as `{"format":1,"number":…}`. This is a stored format.
 */
import { readdir, readFile } from "node:fs/promises";
import { basename, dirname, join, resolve } from "node:path";
import { replaceFile } from "../../../connectors/objects/durable-files.js";
import { isErrno } from "../../../connectors/objects/errno.js";
import { fileError } from "../../../connectors/objects/file-error.js";
import { badRequest, GraphfeedError } from "../../../feed/errors.js";
import { membersOf } from "../../../feed/values/json-reader.js";

const FORMAT = 1;

export class FileNumbers {
  /** The first of these that can be written is used. */
  private readonly places: readonly string[];

  /** The number is kept beside the cursor file. A job without one keeps it beside the folder, or failing that inside. */
  constructor(
    private readonly folder: string,
    cursorFile: string | undefined,
  ) {
    const beside = (path: string): string => join(dirname(resolve(path)), `.${basename(resolve(path))}.number`);
    this.places = cursorFile === undefined ? [beside(folder), join(folder, ".number")] : [beside(cursorFile)];
  }

  /** The first of `count` numbers, which are recorded as used before any file has them. */
  async take(count: number): Promise<number> {
    const named = (await readdir(this.folder)).map((name) =>
      Number(/^(\d+)\..*\.(arrow|parquet)$/.exec(name)?.[1] ?? 0),
    );
    const recorded = await Promise.all(this.places.map(recordedIn));
    const last = [...named, ...recorded].reduce((most, number) => Math.max(most, number));
    for (const place of this.places) {
      try {
        await replaceFile(place, [`${JSON.stringify({ format: FORMAT, number: last + count })}\n`]);
        break;
      } catch (error) {
        if (place === this.places.at(-1) || !isErrno(error, "EACCES", "EPERM", "EROFS"))
          throw fileError("write", place, error);
      }
    }
    return last + 1;
  }
}

async function recordedIn(path: string): Promise<number> {
  let text: string;
  try {
    text = await readFile(path, "utf8");
  } catch (error) {
    if (isErrno(error, "ENOENT")) return 0;
    throw fileError("read", path, error);
  }
  const { format, number } = Object.fromEntries(membersOf(text));
  if (typeof format === "number" && format > FORMAT)
    throw new GraphfeedError("conflict", `${path} has format ${format}, from a later release. Upgrade graphfeed`);
  if (typeof number === "number" && Number.isSafeInteger(number)) return number;
  throw badRequest(`${path} is damaged. Write {"format":1,"number":<the highest number that a file has had>} into it`);
}
