/** What made a version. Field numbers are those of Lance's `transaction.proto`. */
import { decoding, expect } from "../../../feed/malformed.js";
import { readFragment } from "./fragments.js";
import { Message } from "./message.js";

const FIRST_OPERATION = 100;
const OVERWRITE = 102;
const REWRITE = 104;
const RESTORE = 106;
const CLONE = 113;
/** Data replacement is the last of the operations that change cells; the others here touch only metadata. */
const LAST_KNOWN = 114;
const REWRITE_FIELDS = { old: 1, new: 2, groups: 3 };
const PROPERTIES = 4;
const MESSAGE_KEY = "__lance_commit_message";
/** Every event repeats the message. */
const MESSAGE_UNITS = 1024;

type Effect =
  /** `edit` is any other operation whose effect on the rows shows in the manifest. */
  | { readonly kind: "edit" | "overwrite" | "restore" | "clone" | "unknown" }
  /** A compaction, with the names of the data files that it took and made. */
  | { readonly kind: "rewrite"; readonly took: readonly string[]; readonly made: readonly string[] };

export type Operation = Effect & {
  /** The writer's commit message. */
  readonly message?: string;
};

export function readOperation(bytes: Buffer): Operation {
  return decoding("a transaction", () => {
    const transaction = new Message(bytes);
    const entry = transaction.messages(PROPERTIES).find((property) => property.bytes(1).toString() === MESSAGE_KEY);
    const text = entry?.bytes(2).toString() ?? "";
    const message = text.length > MESSAGE_UNITS ? `${text.slice(0, MESSAGE_UNITS).toWellFormed()}…` : text;
    return { ...effectOf(transaction), ...(message !== "" && { message }) };
  });
}

function effectOf(transaction: Message): Effect {
  const [operation, ...more] = transaction.fields.filter((field) => field >= FIRST_OPERATION);
  expect(more.length === 0, "a transaction has several operations");
  if (operation === undefined || operation > LAST_KNOWN) return { kind: "unknown" };
  if (operation === OVERWRITE) return { kind: "overwrite" };
  if (operation === RESTORE) return { kind: "restore" };
  if (operation === CLONE) return { kind: "clone" };
  if (operation !== REWRITE) return { kind: "edit" };

  const rewrite = transaction.message(REWRITE);
  const groups = [rewrite, ...rewrite.messages(REWRITE_FIELDS.groups)];
  const files = (field: number): string[] =>
    groups
      .flatMap((group) => group.messages(field))
      .flatMap((fragment) => readFragment(fragment).files.map(({ name }) => name));
  return { kind: "rewrite", took: files(REWRITE_FIELDS.old), made: files(REWRITE_FIELDS.new) };
}
