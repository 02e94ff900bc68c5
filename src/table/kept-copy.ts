/**
 * One reader's own copy of the versions that it stands on, safe from the owner's cleanup. The folder holds a marker and
 * an ordinary Lance table. A version's manifest is written after its files are synced, so a listed version is whole.
 */
import { existsSync } from "node:fs";
import { constants, copyFile, link, mkdir, readdir, readFile, realpath, rm } from "node:fs/promises";
import { dirname, join, relative, resolve, sep } from "node:path";
import type { FileRef } from "../../connectors/lance/format/fragments.js";
import type { Manifest } from "../../connectors/lance/format/manifest.js";
import { standalone } from "../../connectors/lance/format/rewritten-manifest.js";
import { newerFlags } from "../../connectors/lance/table-features.js";
import { download, namesAt, pathIn } from "../../connectors/lance/table-files.js";
import { TableFolder } from "../../connectors/lance/table-folder.js";
import { TableHandles } from "../../connectors/lance/table-handles.js";
import { manifestName } from "../../connectors/lance/version-index.js";
import { replaceFile, requireCreatable, sync } from "../../connectors/objects/durable-files.js";
import { isErrno } from "../../connectors/objects/errno.js";
import { fileError } from "../../connectors/objects/file-error.js";
import { writingIn } from "../../connectors/objects/no-space.js";
import { isS3 } from "../../connectors/objects/s3-address.js";
import { badRequest, GraphfeedError, quote } from "../../feed/errors.js";
import { membersOf } from "../../feed/values/json-reader.js";
import { MAIN } from "../../feed/wire.js";
import { needsNewerLance } from "./newer-version.js";
import type { TablePin } from "./table-pin.js";

const FORMAT = 1;
const MARKER = "graphfeed-copy.json";
const FOLDERS = ["data", "_deletions", "_versions"];

export interface CopyOwner {
  readonly table: string;
  readonly branch: string;
  /** A sink's name or a cursor file's. Two readers would release each other's versions. */
  readonly reader: string;
}

export class KeptCopy {
  readonly handles: TableHandles;
  private readonly heldHere = new Set<string>();

  /** Refuses what `open` would, and writes nothing. Returns whether the folder is still unclaimed. */
  static async check(path: string, owner: CopyOwner, tableRoot: string): Promise<boolean> {
    if (isS3(path)) throw badRequest("a copy must be kept in a local folder, not on S3");
    const folder = resolve(path);
    try {
      if (!isS3(tableRoot) && `${await realAncestry(folder)}${sep}`.startsWith(`${await realpath(tableRoot)}${sep}`))
        throw badRequest(`the copy cannot be kept in ${path}, which is inside the table's own folder`);
      await requireCreatable(folder);
      return await isUnclaimed(folder, owner);
    } catch (error) {
      throw fileError("keep a copy in", path, error);
    }
  }

  static async open(path: string, owner: CopyOwner, tableRoot: string): Promise<KeptCopy> {
    const unclaimed = await KeptCopy.check(path, owner, tableRoot);
    const folder = resolve(path);
    try {
      await mkdir(folder, { recursive: true });
      if (unclaimed) await replaceFile(join(folder, MARKER), [`${JSON.stringify({ format: FORMAT, ...owner })}\n`]);
      const root = join(folder, "copy.lance");
      for (const name of FOLDERS) await mkdir(join(root, name), { recursive: true });
      for (const made of [root, folder, dirname(folder)]) await sync(made);
      return new KeptCopy(root, owner.branch);
    } catch (error) {
      throw fileError("keep a copy in", path, error);
    }
  }

  private constructor(
    private readonly root: string,
    readonly branch: string,
  ) {
    this.handles = new TableHandles(root, MAIN, new TableFolder(root));
  }

  versions(): Promise<readonly number[]> {
    return this.handles.folder.versions();
  }

  /** `live` gives the fingerprint that the table itself has for a version. */
  async hold(pin: TablePin, live: (version: number) => Promise<string | undefined>): Promise<void> {
    const { manifest } = pin;
    if (this.heldHere.has(manifest.fingerprint) && pin.handles === this.handles) return;
    // A later version that the table does not confirm may be left from a table or branch that was made again.
    await this.remove(
      async ({ version, fingerprint }) =>
        version >= manifest.version &&
        !this.heldHere.has(fingerprint) &&
        fingerprint !== manifest.fingerprint &&
        fingerprint !== (await live(version)),
    );
    if ((await this.handles.folder.manifest(manifest.version))?.fingerprint !== manifest.fingerprint)
      await writingIn(dirname(this.root), () => this.add(pin));
    this.heldHere.add(manifest.fingerprint);
  }

  release(depth: number): Promise<void> {
    return this.remove(({ version }) => version < depth);
  }

  private async add(pin: TablePin): Promise<void> {
    const { manifest, handles, state } = pin;
    if (manifest.opaque && newerFlags(manifest).length > 0) throw needsNewerLance(pin, newerFlags(manifest));
    if (manifest.opaque)
      throw new GraphfeedError(
        "conflict",
        `${state} uses a feature of Lance that hides which files it needs, so no copy of it can be kept`,
        { reason: "newer_format", remedy: { action: "upgrade" } },
      );
    const held = await this.neededFiles();
    const hasSidecars = manifest.columns.some(({ blob }) => blob === "managed");
    const folders = new Set<string>();
    const take = async (from: string, to: string): Promise<void> => {
      await mkdir(dirname(to), { recursive: true });
      await linkOrCopy(from, to);
      folders.add(dirname(to)).add(dirname(dirname(to)));
    };
    for (const file of filesOf(manifest)) {
      const [from, to] = [handles.folder.pathOf(manifest, file), join(this.root, file.folder, file.name)];
      if (held.has(to)) continue;
      await take(from, to);
      for (const name of hasSidecars && file.folder === "data" ? await namesAt(stem(from)) : [])
        await take(pathIn(stem(from), name), join(stem(to), name));
    }
    for (const folder of folders) await sync(folder);
    await replaceFile(join(this.root, "_versions", manifestName(manifest.version)), [standalone(manifest)]).catch(
      refuseWrite,
    );
  }

  private async remove(unwanted: (manifest: Manifest) => Promise<boolean> | boolean): Promise<void> {
    const going: Manifest[] = [];
    for (const manifest of await this.manifests()) if (await unwanted(manifest)) going.push(manifest);
    if (going.length === 0) return;
    for (const { version, fingerprint } of going) {
      await rm(join(this.root, "_versions", manifestName(version)));
      this.heldHere.delete(fingerprint);
    }
    await sync(join(this.root, "_versions"));
    const needed = new Set([...(await this.neededFiles())].flatMap((path) => [path, stem(path)]));
    for (const entry of await readdir(this.root, { recursive: true, withFileTypes: true })) {
      const path = join(entry.parentPath, entry.name);
      if (
        !entry.isFile() ||
        relative(this.root, path).startsWith("_versions") ||
        needed.has(path) ||
        needed.has(dirname(path))
      )
        continue;
      await rm(path.endsWith(".blob") ? dirname(path) : path, { recursive: true, force: true });
    }
  }

  private async manifests(): Promise<Manifest[]> {
    const found = await Promise.all((await this.versions()).map((version) => this.handles.folder.manifest(version)));
    return found.filter((manifest) => manifest !== undefined);
  }

  private async neededFiles(): Promise<Set<string>> {
    return new Set((await this.manifests()).flatMap(filesOf).map(({ folder, name }) => join(this.root, folder, name)));
  }
}

function filesOf({ fragments }: Manifest): FileRef[] {
  return fragments.flatMap(({ files, deletions }) => (deletions === undefined ? [...files] : [...files, deletions]));
}

/** Large blobs lie in a folder named after their data file. */
function stem(path: string): string {
  return path.replace(/\.lance$/, "");
}

/** A file that no manifest names may be half written, so it is replaced. */
async function linkOrCopy(source: string, to: string): Promise<void> {
  const from = isS3(source) ? source : await realpath(source);
  await rm(to, { force: true });
  await (
    isS3(from) ? download(from, to) : link(from, to).catch(() => copyFile(from, to, constants.COPYFILE_FICLONE))
  ).catch(refuseWrite);
  await sync(to);
}

function refuseWrite(error: unknown): never {
  if (!isErrno(error, "EROFS")) throw error;
  throw new GraphfeedError(
    "service_unavailable",
    "the table's copy is on a read-only file system",
    {},
    { cause: error },
  );
}

/** The real path of something that may not exist yet. */
async function realAncestry(path: string): Promise<string> {
  return realpath(path).catch(async () => join(await realAncestry(dirname(path)), relative(dirname(path), path)));
}

/** A folder that holds anything but this owner's copy is refused. */
async function isUnclaimed(folder: string, owner: CopyOwner): Promise<boolean> {
  const marker = join(folder, MARKER);
  const names = (existsSync(folder) ? await readdir(folder) : []).filter(
    (name) => name !== "lost+found" && !name.endsWith(".tmp"),
  );
  if (names.length === 0) return true;
  if (!names.includes(MARKER)) throw badRequest(`${folder} holds other files; keep the copy in a new or empty folder`);

  const stored = membersOf(await readFile(marker, "utf8"));
  const format = stored.get("format");
  if (typeof format === "number" && format > FORMAT)
    throw badRequest(
      `the copy in ${folder} has format ${format}, from a newer graphfeed; this one reads format ${FORMAT}`,
    );
  if (format !== FORMAT) throw badRequest(`${marker} is damaged`);
  for (const [trait, wanted] of Object.entries(owner)) {
    if (stored.get(trait) !== wanted)
      throw badRequest(
        `the copy in ${folder} is kept for the ${trait} ${quote(String(stored.get(trait)))}; give each reader a folder of its own`,
      );
  }
  return false;
}
