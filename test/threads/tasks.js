import process from "node:process";
import { threadId } from "node:worker_threads";
import { badRequest } from "../../dist/feed/errors.js";

export function reverse(bytes) {
  return { value: { bytes: bytes.reverse(), threadId }, transfer: [bytes.buffer] };
}

export function refuse(line) {
  throw badRequest("the line is wrong", { input_error: { line } });
}

export function die() {
  process.exit(3);
}
