import {
  type Block,
  blockJson,
  blockOpening,
  type CommitChangesPage,
  type DiffPage,
  eventLines,
  schemaEvent,
} from "../../feed/wire.js";
import { causeText, changeText, countsText, type Renames, renamesIn, stepText } from "./change-text.js";
import type { Format } from "./options.js";
import { note, print, printable } from "./output.js";

type Section = Block | DiffPage;

/** Turns pages into output as they come, and joins a block that was split between them. */
export class BlockPrinter {
  private blocks = 0;
  private open = false;
  private renames: Renames = new Map();

  constructor(private readonly format: Format) {}

  get printedAny(): boolean {
    return this.blocks > 0;
  }

  /** `unfinished` says that the last block goes on in the next page. */
  page(blocks: readonly Section[], unfinished: boolean): string {
    return blocks.map((block, index) => this.block(block, !unfinished || index < blocks.length - 1)).join("");
  }

  private block(block: Section, ends: boolean): string {
    const { changes, schema } = block;
    const starts = !this.open;
    const follows = this.printedAny;
    if (starts) this.blocks++;
    this.open = !ends;
    if (this.format === "json") {
      const heading = { ...block, changes: undefined, next_page_token: undefined };
      const start = starts ? `${follows ? "," : ""}${blockOpening(heading)}` : changes.length > 0 ? "," : "";
      return `${start}${changes.join(",")}${ends ? "]}" : ""}`;
    }
    if (this.format === "ndjson" && "cause" in block) {
      const { cause } = block;
      return (schema === undefined ? "" : `${schemaEvent(cause, schema)}\n`) + eventLines(cause, changes, ends);
    }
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

/** Every page of one block or diff, or with a token just that page. */
export async function printPages(
  format: Format,
  onlyPage: string | undefined,
  fetch: (token: string | undefined) => Promise<CommitChangesPage | DiffPage>,
): Promise<void> {
  const printer = new BlockPrinter(format);
  let token = onlyPage;
  do {
    const page = await fetch(token);
    if ((onlyPage !== undefined || "summary" in page) && format === "json") return print(`${blockJson(page)}\n`);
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
