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

export type Operation =
  /** `edit` is any other operation whose effect on the rows shows in the manifest. */
  | { readonly kind: "edit" | "overwrite" | "restore" | "clone" | "unknown" }
  /** A compaction, with the names of the data files that it took and made. */
  | { readonly kind: "rewrite"; readonly took: readonly string[]; readonly made: readonly string[] };

export function readOperation(transaction: Buffer): Operation {
  return decoding("a transaction", () => {
    const message = new Message(transaction);
    const [operation, ...more] = message.fields.filter((field) => field >= FIRST_OPERATION);
    expect(more.length === 0, "a transaction has several operations");
    if (operation === undefined || operation > LAST_KNOWN) return { kind: "unknown" };
    if (operation === OVERWRITE) return { kind: "overwrite" };
    if (operation === RESTORE) return { kind: "restore" };
    if (operation === CLONE) return { kind: "clone" };
    if (operation !== REWRITE) return { kind: "edit" };

    const rewrite = message.message(REWRITE);
    const groups = [rewrite, ...rewrite.messages(REWRITE_FIELDS.groups)];
    const files = (field: number): string[] =>
      groups
        .flatMap((group) => group.messages(field))
        .flatMap((fragment) => readFragment(fragment).files.map(({ name }) => name));
    return { kind: "rewrite", took: files(REWRITE_FIELDS.old), made: files(REWRITE_FIELDS.new) };
  });
}
