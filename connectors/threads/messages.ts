/** What passes between a thread and the code that gives it tasks. */
import { type ErrorCode, type ErrorDetails, GraphfeedError, messageOf } from "../../feed/errors.js";

/** A value on its way to another thread. It is copied, except for shared buffers and those in `transfer`. */
export interface Parcel<Value> {
  readonly value: Value;
  /** These are moved, so every view of them is empty afterwards. Never list the pool behind a small `Buffer`. */
  readonly transfer?: readonly ArrayBuffer[];
}

/** A function that a module exports for threads. Class instances arrive as plain objects, and a `Buffer` as a `Uint8Array`. */
export type Task<Input, Output> = (input: Input) => Parcel<Output> | Promise<Parcel<Output>>;

export interface TaskRequest {
  readonly id: number;
  /** The module's URL. */
  readonly module: string;
  readonly name: string;
  readonly input: unknown;
}

export type TaskReply = { readonly id: number } & ({ readonly output: unknown } | { readonly failure: Failure });

/** An error as data, since a message between threads would drop its class and its own members. */
export interface Failure {
  readonly message: string;
  readonly stack: string | undefined;
  readonly known: { readonly code: ErrorCode; readonly details: ErrorDetails } | undefined;
}

export function failureOf(error: unknown): Failure {
  return {
    message: messageOf(error),
    stack: error instanceof Error ? error.stack : undefined,
    known: error instanceof GraphfeedError ? { code: error.code, details: error.details } : undefined,
  };
}

export function errorOf({ message, stack, known }: Failure): Error {
  const error = known === undefined ? new Error(message) : new GraphfeedError(known.code, message, known.details);
  if (stack !== undefined) error.stack = stack;
  return error;
}
