/** A Lance table's branches and tags. A user's text is only ever compared with the names that are there. */
import { unescape } from "node:querystring";
import { expect } from "../../feed/malformed.js";
import { membersOf } from "../../feed/values/json-reader.js";
import { MAIN } from "../../feed/wire.js";
import { namesAt, pathIn, readIfThere } from "./table-files.js";

export interface VersionRef {
  readonly branch: string;
  readonly version: number;
}

export interface BranchRef {
  readonly parent: VersionRef;
  /** Differs for a branch that was deleted and created again. */
  readonly life: string;
}

export class TableRefs {
  constructor(private readonly root: string) {}

  /** Without main. */
  async names(kind: "branches" | "tags"): Promise<string[]> {
    return [...(await this.files(kind)).keys()].sort();
  }

  async branch(name: string): Promise<BranchRef | undefined> {
    const fields = await this.read("branches", name);
    if (fields === undefined) return undefined;
    const life = JSON.stringify([fields.get("identifier"), fields.get("createAt")]);
    return { parent: versionRef(fields.get("parentBranch"), fields.get("parentVersion")), life };
  }

  async tag(name: string): Promise<VersionRef | undefined> {
    const fields = await this.read("tags", name);
    return fields && versionRef(fields.get("branch"), fields.get("version"));
  }

  private async read(kind: "branches" | "tags", name: string): Promise<Map<string, unknown> | undefined> {
    const path = (await this.files(kind)).get(name);
    const text = path === undefined ? undefined : (await readIfThere(path))?.toString();
    return text === undefined ? undefined : membersOf(text);
  }

  private async files(kind: "branches" | "tags"): Promise<Map<string, string>> {
    const folder = pathIn(this.root, "_refs", kind);
    const named = (await namesAt(folder))
      .filter((file) => file.endsWith(".json"))
      .map((file) => [unescape(file.slice(0, -".json".length)), pathIn(folder, file)] as const);
    return new Map(named.filter(([name]) => !name.split("/").includes("..")));
  }
}

function versionRef(branch: unknown, version: unknown): VersionRef {
  expect(
    typeof version === "number" && Number.isSafeInteger(version) && version > 0,
    "a branch or tag names no version",
  );
  return { branch: typeof branch === "string" ? branch : MAIN, version };
}
