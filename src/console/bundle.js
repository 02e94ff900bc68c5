/** Makes the files that the server sends under /console. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";

const here = import.meta.dirname;
const licence = readFileSync(join(here, "../../node_modules/preact/LICENSE"), "utf8");

await build({
  absWorkingDir: here,
  entryPoints: { index: "index.html", icon: "icon.svg", main: "main.tsx", style: "styles/all.css" },
  outdir: "../../dist/src/console",
  loader: { ".html": "copy", ".svg": "copy" },
  banner: { js: `/*! This file includes Preact.\n\n${licence}*/` },
  bundle: true,
  minify: true,
  target: "es2023",
  logLevel: "warning",
});
