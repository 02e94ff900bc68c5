/**
 * The only import of TypeBox. Its 700 modules take Node longer to load than all the rest of a worker, so the build
 * replaces this file's output with one bundle.
 */
export { type Static, type TSchema, Type } from "typebox";
export { Compile } from "typebox/compile";
