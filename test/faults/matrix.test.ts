import { tempFolder } from "../support/folders.js";
import { CELLS, describeMatrix } from "./matrix.js";

describeMatrix(CELLS, { place: tempFolder, env: {} });
