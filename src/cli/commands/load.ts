import { open } from "node:fs/promises";
import type { Command } from "commander";
import type { Loaded } from "../../client/api.js";
import { fileError, inFile } from "../../config/user-files.js";
import { confirm } from "../confirm.js";
import { note, print, printJson } from "../output.js";
import { ProgressLine } from "../progress.js";
import { globalsOf, openTarget } from "../target.js";

export interface LoadOptions {
  readonly data: string;
  readonly mode: string;
  readonly branch?: string;
  readonly from?: string;
}

export async function runLoad(
  uri: string | undefined,
  { data, mode, branch, from }: LoadOptions,
  command: Command,
): Promise<void> {
  const { json, quiet, yes } = globalsOf(command);
  const target = await openTarget(command, uri);
  const input = await openInput(data);
  if (mode === "overwrite" && target.remote && yes !== true)
    await confirm(
      `Overwrite types of ${target.name}?`,
      "an overwrite through a server removes what the file leaves out",
      data !== "-",
    );
  if (quiet !== true) note(`loading into ${target.name}, branch ${branch ?? "main"}`);

  const progress = quiet !== true && process.stderr.isTTY ? new ProgressLine(input.size) : undefined;
  async function* counted(): AsyncGenerator<Buffer> {
    try {
      for await (const chunk of input.chunks) {
        if (progress !== undefined) progress.bytesRead += chunk.length;
        yield chunk;
      }
    } catch (error) {
      throw fileError("read the data file", data, error);
    }
  }
  const request = { mode, branch, from, onProgress: progress?.show.bind(progress) };
  const loaded = await inFile(data === "-" ? "standard input" : data, () =>
    target.graph.load(counted(), request),
  ).finally(() => progress?.clear());
  await (json === true ? printJson(loaded) : print(loadedText(loaded)));
}

async function openInput(path: string): Promise<{ chunks: AsyncIterable<Buffer>; size: number }> {
  if (path === "-") return { chunks: process.stdin, size: 0 };
  const file = await open(path).catch((error: unknown) => Promise.reject(fileError("read the data file", path, error)));
  return { size: (await file.stat()).size, chunks: file.createReadStream({ highWaterMark: 256 << 10 }) };
}

function loadedText({ commit, branch, branch_created, mode, nodes, edges, total_entities }: Loaded): string {
  if (commit === null) return "the input has no records; nothing was committed\n";
  const lines = [
    `loaded ${total_entities} record${total_entities === 1 ? "" : "s"} (${mode}) on ${branch_created ? "the new branch " : ""}${branch}: commit ${commit.graph_commit_id}`,
    ...nodes.map(({ name, entities_loaded }) => `  node ${name}: ${entities_loaded}`),
    ...edges.map(({ name, entities_loaded }) => `  edge ${name}: ${entities_loaded}`),
  ];
  return `${lines.join("\n")}\n`;
}
