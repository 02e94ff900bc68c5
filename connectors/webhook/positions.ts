/**
 * A position in the sequence of events: a commit's id, or `<commit id>+<n>` for n events beyond that commit. In a
 * snapshot, its name stands in for the commit. Receivers keep these, and so does the sink's state.
 */
import type { Message } from "../../feed/sink.js";

/** Where a sink stands that has sent nothing and starts with a snapshot. */
export const NO_POSITION = "none";

/** `start`, and then the position after each event. A commit without events leaves the position as it is. */
export function positionsIn(messages: readonly Message[], start: string): string[] {
  const [startBase = start, startCount = "0"] = start.split("+");
  let [base, count] = [startBase, Number(startCount)];
  const positions = [start];
  for (const message of messages) {
    if (message.about !== "commit") positions.push(`${base}+${++count}`);
    if (message.about === "entity" || message.position === undefined || count === 0) continue;
    [base, count] = [message.position, 0];
    positions[positions.length - 1] = base;
  }
  return positions;
}
