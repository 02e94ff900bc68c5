/** The whole public library. Whatever is exported here is kept in every later release. */
export { type ErrorCode, GraphfeedError } from "../feed/errors.js";
export {
  type Change,
  type Graph,
  type Image,
  initGraph,
  openGraph,
  openTable,
  type PropertyValue,
  type Table,
} from "./library.js";
