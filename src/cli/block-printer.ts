import type { Command } from "commander";
import { item } from "../../feed/item.js";
import { JsonBytes, Literal } from "../../feed/values/json-bytes.js";
import {
  type Block,
  blockJson,
  blockOpening,
  type CommitChangesPage,
  type DiffPage,
  eventWriter,
  schemaEvent,
} from "../../feed/wire.js";
import type { GraphApi } from "../client/api.js";
import { causeText, changeText, countsText, type Renames, renamesIn, stepText } from "./change-text.js";
import { type Format, formatOf } from "./options.js";
import { note, print, printable } from "./output.js";
import { openTarget } from "./target.js";
import { explainEmpty } from "./typos.js";

type Section = Block | DiffPage;

const COMMA = new Literal(",");

/** Turns pages into output as they come, and joins a block that was split between them. */
export class BlockPrinter {
  private readonly out = new JsonBytes();
  private blocks = 0;
  private open = false;
  private renames: Renames = new Map();

  constructor(private readonly format: Format) {}

  get printedAny(): boolean {
    return this.blocks > 0;
  }

  /**
   * `unfinished` says that the last block goes on in the next page. The next call overwrites the answer: fresh memory
   * for every page would cost as much as making its JSON.
   */
  page(blocks: readonly Section[], unfinished: boolean, before = "", after = ""): Buffer {
    this.out.json(before);
    blocks.forEach((block, index) => this.block(block, !unfinished || index < blocks.length - 1));
    this.out.json(after);
    return this.out.lend();
  }

  private block(block: Section, ends: boolean): void {
    const { out } = this;
    const { changes, schema } = block;
    const starts = !this.open;
    const follows = this.printedAny;
    if (starts) this.blocks++;
    this.open = !ends;
    if (this.format === "json") {
      const heading = { ...block, changes: undefined, next_page_token: undefined };
      if (starts) out.json(`${follows ? "," : ""}${blockOpening(heading)}`);
      for (const [index, change] of changes.entries()) {
        if (index > 0 || !starts) out.literal(COMMA);
        out.json(change);
      }
      if (ends) out.json("]}");
    } else if (this.format === "ndjson" && "cause" in block) {
      if (schema !== undefined) out.json(`${schemaEvent(block.cause, schema)}\n`);
      this.events(block, ends);
    } else {
      out.json(this.text(block, starts, follows));
    }
  }

  /** An Event is its change with another ending. */
  private events({ cause, changes }: Block, ends: boolean): void {
    const { out } = this;
    const event = eventWriter(cause);
    let ending: Literal | undefined;
    for (let index = 0; index < changes.length; index++) {
      out.json(item(changes, index));
      out.length--;
      if (ends && index === changes.length - 1) out.json(`${event("}", true)}\n`);
      else out.literal((ending ??= new Literal(`${event("}", false)}\n`)));
    }
  }

  private text(block: Section, starts: boolean, follows: boolean): string {
    const { changes, schema } = block;
    if (starts) this.renames = renamesIn(schema ?? []);
    const title =
      "cause" in block ? causeText(block.cause) : printable(`diff ${block.from_commit_id} → ${block.to_commit_id}`);
    const body = [
      ...(schema ?? []).map(stepText),
      ...("summary" in block ? (block.summary ?? []) : []).map(countsText),
      ...changes.map((change) => changeText(change, this.renames)),
    ];
    if (!starts) return lines(body);
    return `${follows ? "\n" : ""}${lines([title, ...(body.length === 0 ? ["  (no changes)"] : body)])}`;
  }
}

/** Every page of one block or diff, or with `--page-token` just that page. `branch` is where its types are looked for. */
export async function printPages(
  command: Command,
  branch: string | undefined,
  fetch: (graph: GraphApi, token: string | undefined) => Promise<CommitChangesPage | DiffPage>,
): Promise<void> {
  const { pageToken: onlyPage, type } = command.opts<{ pageToken?: string; type?: string[] }>();
  const format = formatOf(command);
  const { graph } = await openTarget(command);
  const printer = new BlockPrinter(format);
  let token = onlyPage;
  do {
    const page = await fetch(graph, token);
    const summary = "summary" in page ? page.summary : undefined;
    if (token === undefined && (summary ?? page.changes).length === 0) await explainEmpty(graph, { branch, type });
    if ((onlyPage ?? summary) !== undefined && format === "json") return print(`${blockJson(page)}\n`);
    token = page.next_page_token;
    await print(printer.page([page], token !== undefined));
  } while (token !== undefined && onlyPage === undefined);
  if (format === "json") await print("\n");
  noteNextPage(token);
}

export function noteNextPage(token: string | undefined): void {
  if (token !== undefined) note(`more with: --page-token ${token}`);
}

function lines(texts: readonly string[]): string {
  return texts.map((text) => `${text}\n`).join("");
}
