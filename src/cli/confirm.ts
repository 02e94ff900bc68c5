import { createInterface } from "node:readline/promises";
import { badRequest } from "../../feed/errors.js";
import { note } from "./output.js";

/** `hazard` is the message when nobody can be asked. */
export async function confirm(question: string, hazard: string, inputIsFree = true): Promise<void> {
  if (!inputIsFree || !process.stdin.isTTY) throw badRequest(`${hazard}; pass --yes to go ahead`);
  const prompt = createInterface({ input: process.stdin, output: process.stderr });
  // Ctrl-C and Ctrl-D reject, and mean no.
  const answer = await prompt.question(`${question} [y/N] `).catch(() => undefined);
  prompt.close();
  if (answer === undefined) note("");
  if (!/^y(es)?$/i.test(answer?.trim() ?? "")) throw badRequest("nothing was written");
}
