import { execSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { graphfeed, MAIN, start } from "./command.js";
import { tempFolder } from "./folders.js";

export const JOB = ["--cursor-file", "job.cursor", "--start", "beginning"];

/** The commands of one job, in a folder of its own. */
export function job(...target) {
  const cwd = tempFolder();
  return {
    cwd,
    text: (name) => readFileSync(join(cwd, name), "utf8"),
    poll: (...args) => graphfeed(["changes", "poll", ...target, ...args], { cwd }),
    follow: (...args) => start(["changes", "follow", ...target, ...args], { cwd }),
    recover: ({ stderr }) =>
      execSync(/^recover with: graphfeed (.*)$/m.exec(stderr)[1].replace(/^/, `"${process.execPath}" "${MAIN}" `), {
        cwd,
        encoding: "utf8",
        stdio: "pipe",
      }),
  };
}
