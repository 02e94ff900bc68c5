/** Makes the files that the server sends under /console. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";

const here = import.meta.dirname;
const licences = Object.entries({ Preact: "preact", jsdiff: "diff" }).map(([name, folder]) => {
  const licence = readFileSync(join(here, "../../node_modules", folder, "LICENSE"), "utf8");
  return `/*! This file includes ${name}.\n\n${licence}*/`;
});

await build({
  absWorkingDir: here,
  entryPoints: { index: "index.html", icon: "icon.svg", main: "main.tsx", style: "styles/all.css" },
  outdir: "../../dist/src/console",
  loader: { ".html": "copy", ".svg": "copy" },
  banner: { js: licences.join("\n") },
  bundle: true,
  minify: true,
  target: "es2023",
  logLevel: "warning",
});
