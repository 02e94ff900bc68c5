import { tempFolder } from "../support/folders.js";
import { sampleOfEach } from "../support/sample.js";
import { CELLS, describeMatrix } from "./matrix.js";

const cells = sampleOfEach(
  CELLS,
  ({ writer, seam }) => `${writer} ${seam}`,
  ({ writer, fault }) => `${writer} ${fault}`,
  ({ seam, fault }) => `${seam} ${fault}`,
  ({ fault, next }) => `${fault} ${next}`,
);
describeMatrix(cells, { place: tempFolder, env: {} });
