import { describe } from "vitest";
import { describeDamage } from "../support/damage.js";
import { tempFolder } from "../support/folders.js";
import { sized } from "../support/sample.js";

describe("a damaged graph on a disk", () => describeDamage(tempFolder, sized(200, 4000)));
