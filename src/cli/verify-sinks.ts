/** `sink verify` and `sync --verify`. */
import type { Command } from "commander";
import type { Example, TypeDifferences } from "../../feed/block-sink.js";
import { badRequest, GraphfeedError, messageOf, quote } from "../../feed/errors.js";
import { item } from "../../feed/item.js";
import type { Deployment } from "../app/deployment.js";
import { processTelemetry } from "../process/telemetry.js";
import { deliveringSinks } from "../worker/database-sinks.js";
import { type Verification, verifySink } from "../worker/verify-sink.js";
import { note, print, printable, printJson } from "./output.js";
import { ProgressLine } from "./progress.js";
import { globalsOf } from "./target.js";

const DIFFERS_EXIT = 9;

export async function verify(deployment: Deployment, name: string, repairs: boolean, command: Command): Promise<void> {
  const [sinks, progress] = [await deliveringSinks(deployment, name), ProgressLine.of(command)];
  if (sinks.length === 0) throw badRequest("the source has no table for this sink, so there is nothing to verify");
  const { log } = processTelemetry();
  const isOne = sinks[0]?.name === name;
  const json = globalsOf(command).json === true;
  const results: Verification[] = [];
  const errors: { sink: string; error: string }[] = [];
  for (const sink of sinks) {
    sink.onRead = (count) => progress?.add(count, "rows", "comparing");
    try {
      const result = await verifySink(sink, repairs, log.child({ sink: sink.name })).finally(() => progress?.clear());
      results.push(result);
      if (json) continue;
      await print(resultText(result));
      const head = (await sink.head().catch(() => undefined))?.commitId ?? result.commit;
      if (head !== result.commit) note(`note: the source has moved on to ${head}`);
    } catch (error) {
      if (isOne) throw error;
      errors.push({ sink: sink.name, error: messageOf(error) });
    }
  }
  const differs = results.some(({ ok }) => !ok);
  const types = results.flatMap(({ commit, types }) => types.map((type) => ({ ...type, commit })));
  const whole = { ok: !differs && errors.length === 0, commit: null, types, errors };
  if (json) await printJson(isOne ? item(results, 0) : whole);
  const failures = errors.map(({ sink, error }) => `${sink} was not verified: ${error}`).join("\n");
  if (!differs && failures !== "") throw new GraphfeedError("conflict", failures);
  if (!differs) return;
  if (failures !== "") note(`error: ${failures}`);
  const advice = repairs
    ? "those rows are too large for their topic. Raise its limit, and repair again"
    : "add --repair to write just those rows";
  if (!json) await print(`the copy differs from the source; ${advice}\n`);
  process.exitCode = DIFFERS_EXIT;
}

function resultText({ commit, repaired, types, incomplete = [] }: Verification): string {
  const lines = types.flatMap((type) => [summaryText(type, commit, repaired), ...type.examples.map(exampleText)]);
  for (const topic of types.some(({ missing }) => missing > 0) ? incomplete : [])
    lines.push(
      `the topic ${quote(topic)} is incomplete: retention has removed its oldest records, so a consumer that starts now lacks ` +
        "the rows that have not changed since. With cleanup.policy=compact a topic keeps every row",
    );
  return lines.map((line) => `${printable(line)}\n`).join("");
}

function summaryText(
  { name, rows, missing, extra, different, examples }: TypeDifferences,
  commit: string,
  repaired: boolean,
): string {
  const count = (value: number): string => value.toLocaleString("en");
  const counted = `${count(rows)} row${rows === 1 ? "" : "s"}`;
  if (missing + extra + different + examples.length === 0)
    return `${name}: ${counted}, equal to the source at ${commit}`;
  const found = `${count(missing)} missing, ${count(extra)} extra, ${count(different)} different`;
  return `${name}: ${counted} at ${commit}; ${repaired ? "repaired " : ""}${found}`;
}

function exampleText({ id, problem, columns }: Example): string {
  const row = id !== null ? quote(id) : problem === "different" ? "the table's columns" : "a row without a key";
  return `  ${problem.padEnd(9)}  ${row}${columns === undefined ? "" : `: ${columns.join(", ")}`}`;
}
