import type { Command } from "commander";
import { stepsOf, type TypedBlock } from "../../feed/blocks.js";
import { changeJsonOf } from "../../feed/encode/change-json.js";
import { item } from "../../feed/item.js";
import { JsonBytes, Literal } from "../../feed/values/json-bytes.js";
import {
  type Block,
  blockJson,
  blockOpening,
  type CommitChangesPage,
  type DiffPage,
  eventEnding,
  schemaEvent,
} from "../../feed/wire.js";
import type { GraphApi } from "../client/api.js";
import { causeText, changeText, countsText, type Renames, renamesIn, schemaLines } from "./change-text.js";
import { type Format, formatOf } from "./options.js";
import { note, print, printable } from "./output.js";
import { openTarget } from "./target.js";
import { explainEmpty } from "./typos.js";

type Section<C> = Block<C> | DiffPage<C>;

/** Writes a change's JSON without its closing brace, so that an event can add its own members. */
type WriteMembers<C> = (out: JsonBytes, change: C) => void;

const [COMMA, END] = [new Literal(","), new Literal("}")];

/** Turns pages into output as they come, and joins a block that was split between them. */
export class BlockPrinter {
  private readonly out = new JsonBytes();
  private scratch: JsonBytes | undefined;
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
  page(blocks: readonly TypedBlock[], unfinished: boolean, before = "", after = ""): Buffer {
    this.out.json(before);
    for (const [index, block] of blocks.entries()) {
      const ends = !unfinished || index < blocks.length - 1;
      const changes = block.runs.flatMap((run) => {
        const json = changeJsonOf(run.type);
        return run.changes.map((change) => ({ json, change }));
      });
      const hasSteps = block.schema.length > 0 && !block.continues;
      const section = { cause: block.cause, ...(hasSteps && { schema: stepsOf(block) }), changes };
      this.block(section, ends, (out, { json, change }) => json.writeMembers(out, change));
    }
    this.out.json(after);
    return this.out.lend();
  }

  /** The same for a page of a commit or a diff, whose changes are JSON already. */
  jsonPage(section: Section<string>, unfinished: boolean): Buffer {
    this.block(section, !unfinished, (out, json) => {
      out.json(json);
      out.length--;
    });
    return this.out.lend();
  }

  private block<C>(block: Section<C>, ends: boolean, write: WriteMembers<C>): void {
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
        write(out, change);
        out.literal(END);
      }
      if (ends) out.json("]}");
    } else if (this.format === "ndjson" && "cause" in block) {
      if (schema !== undefined) out.json(`${schemaEvent(block.cause, schema)}\n`);
      let ending: Literal | undefined;
      for (let index = 0; index < changes.length; index++) {
        write(out, item(changes, index));
        if (ends && index === changes.length - 1) out.json(`${eventEnding(block.cause, true)}\n`);
        else out.literal((ending ??= new Literal(`${eventEnding(block.cause, false)}\n`)));
      }
    } else {
      const scratch = (this.scratch ??= new JsonBytes());
      const texts = changes.map((change) => {
        write(scratch, change);
        return `${scratch.take()}}`;
      });
      out.json(this.text({ ...block, changes: texts }, starts, follows));
    }
  }

  private text(block: Section<string>, starts: boolean, follows: boolean): string {
    const { changes, schema } = block;
    if (starts) this.renames = renamesIn(schema ?? []);
    const title =
      "cause" in block ? causeText(block.cause) : printable(`diff ${block.from_commit_id} → ${block.to_commit_id}`);
    const body = [
      ...schemaLines(block),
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
    await print(printer.jsonPage(page, token !== undefined));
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
