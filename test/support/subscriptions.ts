/** The parts under the worker and the HTTP routes, called directly. */
import { changeJsonOf } from "../../feed/encode/change-json.js";
import { pollJson } from "../../feed/paging/poll.js";
import { snapshotPage } from "../../feed/paging/snapshot.js";
import { Deliverer } from "../../src/worker/deliverer.js";
import { SourcePositions } from "../../src/worker/source-positions.js";

export const subscriptionTo = ({ feed, source }, settings = {}) => ({
  feed,
  positions: new SourcePositions(source),
  scope: {},
  start: "snapshot",
  ...settings,
});

/** Passes each message up to the head to `take`. Without a checkpoint it begins where a new sink would. */
export async function deliver(subscription, take, checkpoint?) {
  const { positions, scope, start } = subscription;
  const send = async ({ messages }) => messages.forEach((message) => take(message));
  await new Deliverer(subscription, checkpoint ?? (await positions.first(scope, start)), send).run();
}

export const pollPage = async (source, request) => (await pollJson(source, request)).page;

/** A page of a snapshot, with each row's id and JSON. */
export async function snapshotRows(source, request) {
  const { block, cursor, next_page_token } = await snapshotPage(source, request);
  const changes = block.runs.flatMap(({ type, changes }) =>
    changes.map((change) => ({ id: change.id, json: changeJsonOf(type).pack(change) })),
  );
  return { changes, end: next_page_token === undefined ? { cursor } : { next_page_token } };
}
