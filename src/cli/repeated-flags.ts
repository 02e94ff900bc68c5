/** Flags that take one value and are given several. Commander keeps the last one without a word. */
import type { Command, Option } from "commander";
import { isRepeatable } from "./options.js";
import { note } from "./output.js";

/** These name what is read or run, so whoever repeats one expects both values to count. */
const SUBJECTS = new Set([
  "store",
  "uri",
  "lancedb",
  "table",
  "key",
  "server",
  "graph",
  "config",
  "policy",
  "branch",
  "type",
  "data",
  "schema",
  "query",
  "query-string",
  "exec",
]);

/** Any other flag is a setting, which a wrapper script may give first so that its caller can override it. */
export function checkRepeatedFlags(command: Command): void {
  for (const option of command.options) if (option.required && !isRepeatable(option)) watch(command, option);
  for (const subcommand of command.commands) checkRepeatedFlags(subcommand);
}

function watch(command: Command, option: Option): void {
  const name = option.name();
  let earlier: string | undefined;
  command.on(`option:${name}`, (value: string) => {
    if (earlier !== undefined && earlier !== value) {
      const advice = name === "key" ? "name several columns as --key a,b" : "run the command once for each";
      if (SUBJECTS.has(name) || (name === "to" && command.name() === "sync"))
        command.error(`error: --${name} is given twice, and takes one value; ${advice}`);
      note(`warning: --${name} is given twice, so only the last one counts`);
    }
    earlier = value;
  });
}
