/** A Lance table's branches and tags. A user's text is only ever compared with the names that are there. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { unescape } from "node:querystring";
import { membersOf } from "../../feed/values/json-reader.js";
import { MAIN } from "../../feed/wire.js";
import { expect } from "./format/malformed.js";
import { namesIn, unlessAbsent } from "./table-folder.js";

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
  names(kind: "branches" | "tags"): string[] {
    return [...this.files(kind).keys()].sort();
  }

  branch(name: string): BranchRef | undefined {
    const fields = this.read("branches", name);
    if (fields === undefined) return undefined;
    const life = JSON.stringify([fields.get("identifier"), fields.get("createAt")]);
    return { parent: versionRef(fields.get("parentBranch"), fields.get("parentVersion")), life };
  }

  tag(name: string): VersionRef | undefined {
    const fields = this.read("tags", name);
    return fields && versionRef(fields.get("branch"), fields.get("version"));
  }

  private read(kind: "branches" | "tags", name: string): Map<string, unknown> | undefined {
    const path = this.files(kind).get(name);
    const text = path === undefined ? undefined : unlessAbsent(() => readFileSync(path, "utf8"));
    return text === undefined ? undefined : membersOf(text);
  }

  private files(kind: "branches" | "tags"): Map<string, string> {
    const folder = join(this.root, "_refs", kind);
    const named = namesIn(folder)
      .filter((file) => file.endsWith(".json"))
      .map((file) => [unescape(file.slice(0, -".json".length)), join(folder, file)] as const);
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
