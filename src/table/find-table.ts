import { statSync } from "node:fs";
import { basename, dirname, resolve } from "node:path";
import { namesAt, pathIn } from "../../connectors/lance/table-files.js";
import { fileError } from "../../connectors/objects/file-error.js";
import { isS3 } from "../../connectors/objects/s3-address.js";
import { compareIds } from "../../feed/changes/order.js";
import { badRequest, GraphfeedError, listed, quote } from "../../feed/errors.js";
import { didYouMean } from "../../feed/suggest.js";
import { placeAt } from "../config/user-files.js";

const SUFFIX = ".lance";

interface Database {
  /** As the user wrote it. */
  readonly given: string;
  readonly folder: string;
  readonly names: readonly string[];
}

/** The absolute path of a table's folder. A mistake gets a message that says what is there instead. */
export function findTable(database: string, table: string | undefined): Promise<{ root: string; name: string }> {
  return inDatabase(database, async (opened) => {
    const { given, folder, names } = opened;
    const found = table === undefined ? undefined : await folderOf(table, folder, names);
    if (table !== undefined && found !== undefined) return { root: pathIn(folder, found), name: table };
    const tables = tablesIn(opened);
    if (tables.length === 0)
      throw missing(`${given} holds no LanceDB table; it holds ${names.length === 0 ? "nothing" : listed(names)}`);
    throw missing(
      `${table === undefined ? "name a table" : `there is no table ${quote(table)}${didYouMean(table, tables)}`}; ${given} has ${listed(tables)}`,
    );
  });
}

export function listTables(database: string): Promise<string[]> {
  return inDatabase(database, (opened) => Promise.resolve([...new Set(tablesIn(opened))].sort(compareIds)));
}

async function inDatabase<T>(database: string, use: (opened: Database) => Promise<T>): Promise<T> {
  const given = placeAt(database, "a LanceDB database");
  const folder = isS3(given) ? given : resolve(given);
  try {
    if (!isS3(folder) && statSync(folder, { throwIfNoEntry: false })?.isDirectory() !== true) {
      const beside = await namesAt(dirname(folder));
      throw missing(
        `there is no folder ${given}; ${dirname(given)} holds ${beside.length === 0 ? "nothing" : listed(beside)}`,
      );
    }
    return await use({ given, folder, names: await namesAt(folder) });
  } catch (error) {
    throw fileError("read", given, error);
  }
}

function tablesIn({ given, folder, names }: Database): string[] {
  if (names.includes("_versions")) {
    const way = `name the folder ${dirname(given)} and the table ${basename(folder, SUFFIX)}`;
    throw missing(`${given} is a table, not a folder of tables; ${way}`);
  }
  return names.flatMap((name) => (name.endsWith(SUFFIX) ? basename(name, SUFFIX) : (idIn(name) ?? [])));
}

function missing(message: string): GraphfeedError {
  return new GraphfeedError("not_found", message, { reason: "no_such_table" });
}

/** `<table>.lance`, or else a Lance dataset in a folder of just that name, or else a table of a LanceDB namespace. */
async function folderOf(table: string, database: string, names: readonly string[]): Promise<string | undefined> {
  if (names.includes(table + SUFFIX)) return table + SUFFIX;
  const isBare = names.includes(table) && !table.endsWith(SUFFIX);
  if (isBare && (await namesAt(pathIn(database, table))).includes("_versions")) return table;
  const [only, ...more] = names.filter((name) => idIn(name) === table);
  if (only === undefined || more.length === 0) return only;
  throw badRequest(
    `several folders hold a table ${quote(table)}; name one of them as the table: ${listed([only, ...more])}`,
    {
      reason: "ambiguous_table",
    },
  );
}

/** LanceDB keeps the table `docs` of the namespace `shop` in a folder such as `06601daf_shop$docs`. */
function idIn(folder: string): string | undefined {
  return folder.endsWith(SUFFIX) ? undefined : /^[0-9a-f]{8}_(.+)$/s.exec(folder)?.[1];
}
