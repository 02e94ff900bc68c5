/** Lance's Python client, as another owner of tables. */
import { spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { afterAll } from "vitest";
import { describeNeeding } from "./needs.js";

const folderOf = (age: string) => fileURLToPath(new URL(`../../.cache/pylance-${age}`, import.meta.url));
const children = [];
afterAll(() => children.splice(0).forEach((child) => child.kill()));

export function missingForPylance(): string[] {
  const installed = ["current", "old"].every((age) => existsSync(`${folderOf(age)}/installed`));
  return installed ? [] : ["pylance (run test/rig/fetch-pylance.sh)"];
}

export function describeWithPylance(name: string, suite: () => void): void {
  describeNeeding(missingForPylance(), name, suite);
}

/** A function that runs code with `values` as variables, in a process that starts on first use and keeps its names. */
export function pylance(age: "current" | "old", env = {}) {
  let child, answers;
  return async (code: string, values = {}) => {
    if (child === undefined) {
      const script = fileURLToPath(new URL("pylance.py", import.meta.url));
      child = spawn(`${folderOf(age)}/bin/python`, ["-I", script], {
        env: { ...process.env, ...env },
        stdio: ["pipe", "pipe", "ignore"],
      });
      children.push(child);
      answers = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
    }
    const indent = /^\n*( *)/.exec(code)[1];
    child.stdin.write(`${JSON.stringify({ code: code.replace(new RegExp(`^${indent}`, "gm"), ""), values })}\n`);
    const { result, error } = JSON.parse((await answers.next()).value);
    if (error) throw new Error(error);
    return result;
  };
}
