import type { Connection, Table } from "@lancedb/lancedb";
import { LRUCache } from "lru-cache";
import { connectTo, storageOptionsOf } from "./library.js";

/**
 * Lance's handles on the tables of one folder. A handle keeps the S3 credentials that it was opened with, so all are
 * opened again when those change. Ask for a handle before each use, and do not keep it.
 */
export class OpenTables {
  private connected: { readonly options: string; readonly connection: Promise<Connection> } | undefined;
  // An evicted handle is left to the garbage collector, since a query may still be using it.
  private readonly tables: LRUCache<string, Promise<Table>>;

  /** Lance takes a relative path for its cloud service. */
  constructor(
    private readonly absolutePath: string,
    most: number,
  ) {
    this.tables = new LRUCache({ max: most });
  }

  async connection(): Promise<Connection> {
    const options = JSON.stringify(await storageOptionsOf(this.absolutePath));
    if (this.connected?.options !== options) {
      this.forgetAll();
      this.connected = { options, connection: connectTo(this.absolutePath) };
      this.connected.connection.catch(() => this.forgetAll());
    }
    return this.connected.connection;
  }

  /** `open` is called unless there is a handle under this key. */
  async table(key: string, open: (connection: Connection) => Promise<Table>): Promise<Table> {
    const connection = await this.connection();
    let table = this.tables.get(key);
    if (table === undefined) {
      this.tables.set(key, (table = open(connection)));
      table.catch(() => this.forget(key));
    }
    return table;
  }

  forget(key: string): void {
    this.tables.delete(key);
  }

  /** Also whatever Lance has cached. */
  forgetAll(): void {
    this.connected = undefined;
    this.tables.clear();
  }
}
