/**
 * Makes the command, dist/src/cli/main.js, from the compiled program.js. Loading hundreds of small modules would take
 * longer than most commands' own work. Whatever the program imports on demand stays in a chunk of its own.
 */
import { chmodSync, rmSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";

const folder = join(import.meta.dirname, "../../dist/src/cli");

// The chunks lie as deep as src/server/routes/, which finds the console's files by a relative path.
rmSync(join(folder, "chunks"), { recursive: true, force: true });
await build({
  absWorkingDir: folder,
  entryPoints: { main: "program.js" },
  outdir: ".",
  chunkNames: "chunks/[name]-[hash]",
  bundle: true,
  splitting: true,
  packages: "external",
  platform: "node",
  format: "esm",
  logLevel: "warning",
});
chmodSync(join(folder, "main.js"), 0o755);
