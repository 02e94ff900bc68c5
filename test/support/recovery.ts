/** Runs each `recover with:` command that a test provokes, on copies of the job's own files, and insists that it works. */
import { execFile } from "node:child_process";
import { cpSync, existsSync, mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join, resolve } from "node:path";

const UNAVAILABLE = 75;
const OWN_FILES = ["--cursor-file", "--keep-copy", "--out"];

export function adviceIn({ stdout, stderr }): string | undefined {
  const asJson = /"recover_with":("(?:[^"\\]|\\.)*")/.exec(stdout + stderr)?.[1];
  return asJson === undefined ? /^recover with: (.*)$/m.exec(stderr)?.[1] : JSON.parse(asJson);
}

function run(program: string, args: string[], options) {
  return new Promise<{ code; stdout: string; stderr: string }>((done) => {
    execFile(program, args, { ...options, maxBuffer: 1 << 30 }, (error, stdout, stderr) =>
      done({ code: error === null ? 0 : error.code, stdout, stderr }),
    );
  });
}

/** The command's arguments as a real shell reads them. The mended `--exec` command accepts anything. */
async function argumentsOf(advice: string) {
  const script = `graphfeed() { printf '%s\\0' "$@"; }; COMMAND='cat >/dev/null'; ${advice}`;
  return (await run("sh", ["-c", script], {})).stdout.split("\0").slice(0, -1);
}

/**
 * `options` has the failed run's `cwd` and `env`. The advice may lead to a later refusal, whose own advice must then work.
 * An outage is still going on at this point, so the advice to try again after one has a test of its own.
 */
export async function rehearseRecovery(main: string, failed, options): Promise<void> {
  if (failed.code === UNAVAILABLE || adviceIn(failed) === undefined) return;
  const stage = mkdtempSync(join(tmpdir(), "graphfeed-recovery-"));
  const copyOf = (flag: string, path: string) => {
    const [original, copy] = [resolve(options.cwd ?? ".", path), join(stage, flag, basename(path))];
    mkdirSync(join(stage, flag), { recursive: true });
    if (existsSync(original) && !existsSync(copy)) cpSync(original, copy, { recursive: true, dereference: true });
    return copy;
  };
  try {
    const followed = [];
    for (let last = failed; last.code !== 0;) {
      const advice = adviceIn(last);
      if (advice === undefined || followed.includes(advice) || followed.length === 4)
        throw new Error(`the advice does not work:\n${followed.join("\n")}\n${last.stdout.slice(-500)}${last.stderr}`);
      followed.push(advice);
      const args = (await argumentsOf(advice)).map((word, at, all) =>
        OWN_FILES.includes(all[at - 1]) ? copyOf(all[at - 1], word) : word,
      );
      // A follower would never end.
      if (args[1] === "follow") args[1] = "poll";
      last = await run(process.execPath, [main, ...args], options);
    }
  } finally {
    rmSync(stage, { recursive: true, force: true });
  }
}
