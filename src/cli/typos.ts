/** Suggestions for a mistyped command, type or branch. */
import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Command } from "commander";
import { type GraphfeedError, listed, noSuchBranch, noSuchBranchOrCommit, quote } from "../../feed/errors.js";
import { didYouMean } from "../../feed/suggest.js";
import { isNamed } from "../../feed/view/property-names.js";
import { type GraphApi, typesOf } from "../client/api.js";
import { restated } from "../client/protocol.js";
import { note } from "./output.js";

interface Named {
  readonly branch?: string | undefined;
  readonly type?: readonly string[] | undefined;
}

/** Commander looks only among a word's siblings, and so would answer `merge` with `serve`. */
export function refuseCommand(program: Command, word: string): never {
  const nested = program.commands.flatMap((group) =>
    group.commands.filter((verb) => verb.name() === word).map(() => quote(`${group.name()} ${word}`)),
  );
  const siblings = program.commands.map((command) => command.name());
  const hint = nested.length > 0 ? ` (did you mean ${nested.join(" or ")}?)` : didYouMean(word, siblings);
  return program.error(`error: there is no command ${quote(word)}${hint}`);
}

/** Some commands take a graph's path as an argument, so people give one to the others too. */
export function refuseExtraArguments(command: Command): void {
  const extra = command.args[command.registeredArguments.length];
  if (extra === undefined) return;
  const isGraph = existsSync(join(extra, "graph.json"));
  command.error(
    `error: too many arguments for ${command.name()}${isGraph ? `; name the graph with --store ${quote(extra)}` : ""}`,
  );
}

/** A filter may name a type of the past or the future, so this is no error. More often it is a typo. */
export async function noteUnknownTypes(graph: GraphApi, { branch, type }: Named): Promise<void> {
  if (type === undefined) return;
  const types = typesOf(await graph.snapshot(branch));
  const names = types.map(({ name }) => name);
  for (const name of type.filter((given) => !types.some((known) => isNamed(known, given))))
    note(`warning: there is no type ${quote(name)} now${didYouMean(name, names)}; the types are ${listed(names)}`);
}

/** For an answer that came out empty. `branch` may be a commit, or one that the caller may not read. */
export function explainEmpty(graph: GraphApi, { branch, type }: Named): Promise<void> {
  return noteUnknownTypes(graph, { branch, type })
    .catch(() => noteUnknownTypes(graph, { type }))
    .catch(() => undefined);
}

/**
 * The command asks for the branches itself, under its own token. A server that did so in its error would show names
 * that the policy hides, and list every branch for each poll of a deleted one.
 */
export async function withBranchSuggestion(
  error: GraphfeedError,
  graph: GraphApi | undefined,
): Promise<GraphfeedError> {
  if (graph === undefined || error.details.missing_branch === undefined) return error;
  const { name, newest_commit_id: newest } = error.details.missing_branch;
  const { branches } = await graph.branches().catch(() => ({ branches: [] }));
  const suggestion = didYouMean(name, branches);
  if (suggestion === "") return error;
  const missing =
    newest === undefined ? noSuchBranch(name, suggestion) : noSuchBranchOrCommit(name, newest, suggestion);
  return restated(error, missing.message);
}
