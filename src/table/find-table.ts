import { statSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { namesIn } from "../../connectors/lance/table-folder.js";
import { GraphfeedError, listed, quote } from "../../feed/errors.js";
import { fileError, folderAt } from "../config/user-files.js";

const SUFFIX = ".lance";

/** The absolute path of a table's folder. A mistake gets a message that says what is there instead. */
export function findTable(database: string, table: string | undefined): { root: string; name: string } {
  const given = folderAt(database, "a LanceDB database");
  const folder = resolve(given);
  const missing = (message: string): GraphfeedError => new GraphfeedError("not_found", message);
  try {
    if (statSync(folder, { throwIfNoEntry: false })?.isDirectory() !== true) {
      const beside = namesIn(dirname(folder));
      throw missing(
        `there is no folder ${given}; ${dirname(given)} holds ${beside.length === 0 ? "nothing" : listed(beside)}`,
      );
    }
    const names = namesIn(folder);
    const tables = names.filter((name) => name.endsWith(SUFFIX)).map((name) => basename(name, SUFFIX));
    if (table !== undefined && tables.includes(table)) return { root: join(folder, table + SUFFIX), name: table };
    if (names.includes("_versions")) {
      const way = folder.endsWith(SUFFIX)
        ? `name the folder ${dirname(given)} and the table ${basename(folder, SUFFIX)}`
        : `Lance opens it only under a name that ends in ${SUFFIX}, which a symbolic link can give it`;
      throw missing(`${given} is a table, not a folder of tables; ${way}`);
    }
    if (tables.length === 0)
      throw missing(`${given} holds no LanceDB table; it holds ${names.length === 0 ? "nothing" : listed(names)}`);
    throw missing(
      `${table === undefined ? "name a table" : `there is no table ${quote(table)}`}; ${given} has ${listed(tables)}`,
    );
  } catch (error) {
    throw fileError("read", given, error);
  }
}
