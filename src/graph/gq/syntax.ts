import type { Predicate as Condition } from "../../../feed/gq/condition.js";
import type { Json } from "../../../feed/values/json-reader.js";
import type { PropertyType } from "../schema/definition.js";
import type { Place } from "../../../feed/gq/place.js";

export type Operand = { readonly place: Place } & (
  | { readonly form: "literal"; readonly json: Json }
  | { readonly form: "param"; readonly name: string }
  | { readonly form: "now" }
);

export type Predicate = Condition<string, Operand>;

export interface Edit {
  readonly verb: "insert" | "update" | "delete";
  readonly place: Place;
  readonly line: number;
  readonly type: string;
  readonly assignments: ReadonlyMap<string, Operand>;
  readonly where?: Predicate;
}

export interface Declaration {
  readonly name: string;
  readonly params: ReadonlyMap<string, { readonly type: PropertyType; readonly nullable: boolean }>;
  /** Each place where a parameter is named. */
  readonly uses: readonly { readonly name: string; readonly place: Place }[];
  /** What it makes, when that is not a commit on its branch. */
  readonly draft?: { readonly kind: "unpublished" | "unattached"; readonly on?: Operand };
  readonly edits: readonly Edit[];
  /** For a read query, which can stand beside mutations but cannot be run: where its body begins. */
  readonly reads?: Place;
}

interface Paging {
  readonly page_token?: string;
  readonly limit?: number;
}

export type Statement =
  | { readonly verb: "branch create"; readonly name: string; readonly from?: string; readonly from_commit?: string }
  | { readonly verb: "branch delete"; readonly name: string }
  | { readonly verb: "branch list" }
  | {
      readonly verb: "branch merge";
      readonly source: string;
      readonly target?: string;
      readonly dry_run: boolean;
      readonly as_commit: boolean;
    }
  | { readonly verb: "branch merge-base"; readonly source: string; readonly target?: string }
  | ({ readonly verb: "branch diff"; readonly source: string; readonly target?: string; readonly to?: string } & Paging)
  | { readonly verb: "commit publish" | "commit drop"; readonly id: string };
