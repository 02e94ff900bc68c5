/** It is public, and stands alone so that a user's compiler need not read the types of Lance and Arrow. */
export interface TableOptions {
  /** The columns that identify a row. `meta.doc` is a field of a struct. By default the declared primary key, or else `id`. */
  readonly key?: readonly string[] | undefined;
  /** `fail` (the default), or `last` to take the row that is stored last. */
  readonly on_duplicate_key?: string | undefined;
  /** `fail` (the default), or `skip` to leave out the rows whose key is null. */
  readonly on_null_key?: string | undefined;
  /** Skips the look-up that finds a second row with a changed row's key. */
  readonly assume_unique_keys?: boolean | undefined;
}
