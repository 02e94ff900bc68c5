import { statSync } from "node:fs";
import { basename, dirname, resolve } from "node:path";
import { namesAt, pathIn } from "../../connectors/lance/table-files.js";
import { isS3 } from "../../connectors/objects/s3-address.js";
import { GraphfeedError, listed, quote } from "../../feed/errors.js";
import { didYouMean } from "../../feed/suggest.js";
import { fileError, placeAt } from "../config/user-files.js";

const SUFFIX = ".lance";

/** The absolute path of a table's folder. A mistake gets a message that says what is there instead. */
export async function findTable(database: string, table: string | undefined): Promise<{ root: string; name: string }> {
  const given = placeAt(database, "a LanceDB database");
  const folder = isS3(given) ? given : resolve(given);
  const missing = (message: string): GraphfeedError => new GraphfeedError("not_found", message);
  try {
    if (!isS3(folder) && statSync(folder, { throwIfNoEntry: false })?.isDirectory() !== true) {
      const beside = await namesAt(dirname(folder));
      throw missing(
        `there is no folder ${given}; ${dirname(given)} holds ${beside.length === 0 ? "nothing" : listed(beside)}`,
      );
    }
    const names = await namesAt(folder);
    const tables = names.filter((name) => name.endsWith(SUFFIX)).map((name) => basename(name, SUFFIX));
    if (table !== undefined && tables.includes(table)) return { root: pathIn(folder, table + SUFFIX), name: table };
    if (names.includes("_versions")) {
      const way = folder.endsWith(SUFFIX)
        ? `name the folder ${dirname(given)} and the table ${basename(folder, SUFFIX)}`
        : `Lance opens it only under a name that ends in ${SUFFIX}, which a symbolic link can give it`;
      throw missing(`${given} is a table, not a folder of tables; ${way}`);
    }
    if (tables.length === 0)
      throw missing(`${given} holds no LanceDB table; it holds ${names.length === 0 ? "nothing" : listed(names)}`);
    throw missing(
      `${table === undefined ? "name a table" : `there is no table ${quote(table)}${didYouMean(table, tables)}`}; ${given} has ${listed(tables)}`,
    );
  } catch (error) {
    throw fileError("read", given, error);
  }
}
