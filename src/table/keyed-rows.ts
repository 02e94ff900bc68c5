import {
  type Address,
  ADDRESS_TYPE,
  addressAt,
  compareAddresses,
  type StoredRows,
} from "../../connectors/lance/stored-rows.js";
import type { Sorter, SortSpace } from "../../feed/changes/sorter.js";
import { GraphfeedError, quote } from "../../feed/errors.js";
import { item } from "../../feed/item.js";
import type { Batches, Property, Row } from "../../feed/source.js";
import type { KeyPolicy } from "./key-policy.js";
import { PinRows } from "./pin-rows.js";
import { LOCATOR_TYPES, type RowFile } from "./row-file.js";
import { entityId } from "./table-key.js";
import { keyIndexesOf, type TablePin } from "./table-pin.js";
import type { TouchedKeys } from "./touched-keys.js";

/** The key, and every column that somebody will look at. */
export function visibleRows(pin: TablePin, hidden: ReadonlySet<Property>): PinRows {
  const visible = pin.type.properties.flatMap((property, index) => (hidden.has(property) ? [] : index));
  return new PinRows(pin, [...keyIndexesOf(pin), ...visible]);
}

/** Where one result is worked out. With a row file, the rows that come out of sorting are that file's locators. */
export interface Workspace {
  readonly sorting: SortSpace;
  readonly rowFile: RowFile | undefined;
}

/** Sorts rows of one version by id, and leaves one for each. */
export class KeyedRows {
  /** The rows that were left out because their key is null. */
  skipped = 0;
  private readonly sorter: Sorter;

  constructor(
    readonly source: PinRows,
    private readonly space: Workspace,
    private readonly policy: KeyPolicy,
  ) {
    this.sorter = space.sorting.sorter([...(space.rowFile ? LOCATOR_TYPES : source.types), ADDRESS_TYPE]);
  }

  async add(stream: AsyncIterable<StoredRows> | Iterable<StoredRows>, touched?: TouchedKeys): Promise<void> {
    const { pin } = this.source;
    for await (const { columns: read, addresses, start, end } of stream) {
      const columns = [...((await this.space.rowFile?.put(read, start, end)) ?? read), addresses];
      const rows: Row[] = [];
      for (let at = start; at < end; at++) {
        const id = entityId(read, pin.type.keyMembers, at);
        if (id === undefined) {
          if (!this.policy.skipsNullKeys) throw nullKey(pin);
          this.skipped++;
          continue;
        }
        rows.push({ id, columns, at });
        touched?.note({ id, columns: read, at }, pin.type.keyMembers);
      }
      this.sorter.copy(rows);
      await this.space.sorting.relieve();
    }
  }

  async *sorted(): Batches<Row> {
    let open: Row | undefined;
    for await (const rows of this.sorter.sorted()) {
      const closed: Row[] = [];
      for (const row of rows) {
        if (open?.id !== row.id) {
          if (open !== undefined) closed.push(open);
        } else if (!this.policy.lastWins) {
          throw duplicateKey(this.source.pin, row.id);
        } else if (compareAddresses(addressOf(row), addressOf(open)) < 0) {
          continue;
        }
        open = row;
      }
      yield closed;
    }
    if (open !== undefined) yield [open];
  }
}

/** Of a row that comes out of sorting. */
export function addressOf({ columns, at }: Row): Address {
  return addressAt(item(columns, columns.length - 1), at);
}

function duplicateKey({ type, state }: TablePin, id: string): GraphfeedError {
  return new GraphfeedError(
    "conflict",
    `table ${type.name} has several rows with the key ${quote(id)} at ${state}. ` +
      "To continue, use --on-duplicate-key last (on_duplicate_key in a configuration), or choose a key that is unique",
    {
      reason: "duplicate_key",
      remedy: { action: "set_option", option: "on_duplicate_key", value: "last" },
      duplicate_key: { type_name: type.name, id, graph_commit_id: state },
    },
  );
}

function nullKey({ type, state }: TablePin): GraphfeedError {
  return new GraphfeedError(
    "conflict",
    `table ${type.name} has a row with a null in its key (${type.key ?? ""}) at ${state}. ` +
      "To continue, use --on-null-key skip (on_null_key in a configuration), which leaves such rows out, " +
      "or fix the row and take a new baseline",
    {
      reason: "null_key",
      remedy: { action: "set_option", option: "on_null_key", value: "skip" },
      null_key: { type_name: type.name, id: null, graph_commit_id: state },
    },
  );
}
