// Preloaded into the command. Its last line on standard error lists the files that the process has compiled.
import { writeSync } from "node:fs";
import { Session } from "node:inspector";
import process from "node:process";

process.on("exit", () => {
  const [session, urls] = [new Session(), []];
  session.connect();
  session.on("Debugger.scriptParsed", ({ params: { url } }) => urls.push(url));
  session.post("Debugger.enable");
  writeSync(2, `\n${JSON.stringify(urls.filter((url) => url.startsWith("file:") && url !== import.meta.url))}`);
});
