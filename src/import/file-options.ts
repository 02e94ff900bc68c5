/** What a user may say about a table. Each is a flag of `load`, and each settles something that is otherwise refused. */

export const DATE_ORDERS = ["dmy", "mdy", "ymd"] as const;
export const DATE_NUMBERS = ["excel", "excel-1904", "days", "seconds", "milliseconds"] as const;

export interface FileOptions {
  readonly mode: string;
  readonly type?: string;
  readonly encoding?: string;
  readonly delimiter?: string;
  /** True says that quotes are meant even where they enclose what looks like rows. */
  readonly quotes?: boolean;
  /** Whether a backslash escapes, as in PostgreSQL's text format. */
  readonly escapes?: boolean;
  readonly headerLine?: number;
  /** The names of the columns of a file that has no header, with commas between them. */
  readonly columns?: string;
  /** Each is `<column>=<property>`. */
  readonly rename?: readonly string[];
  readonly ignoreUnknownColumns?: boolean;
  readonly allowMissingColumns?: boolean;
  readonly totals?: "skip" | "keep";
  readonly decimal?: "point" | "comma";
  /** The signs that are dropped from numbers. */
  readonly currency?: readonly string[];
  readonly percent?: "fraction" | "points";
  readonly allowShortened?: boolean;
  readonly truncateTimes?: boolean;
  readonly dateOrder?: (typeof DATE_ORDERS)[number];
  readonly dateNumbers?: (typeof DATE_NUMBERS)[number];
  readonly yearsFrom?: number;
  /** The words that mean null. False says that there are none. */
  readonly null?: readonly string[] | false;
  readonly quotedEmpty?: "null" | "text";
  readonly allowEmpty?: boolean;
  readonly spaces?: "keep" | "trim";
  readonly listSeparator?: string;
}
