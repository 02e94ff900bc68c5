#!/usr/bin/env node
/** The command's entry. It imports nothing of ours, since only code that loads later can come from the compile cache. */
import modules from "node:module";
import { isAbsolute, join } from "node:path";

// Node 22 and later keep compiled code between runs, and do without if the folder cannot be written. Their own choice
// would be the temporary folder, where another user could plant code.
const { XDG_CACHE_HOME = "", HOME = "" } = process.env;
const caches = [XDG_CACHE_HOME, join(HOME, ".cache")].find(isAbsolute);
if (caches !== undefined && "enableCompileCache" in modules) modules.enableCompileCache(join(caches, "graphfeed"));

await import("./program.js");
