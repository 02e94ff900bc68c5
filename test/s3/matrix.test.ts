import { CELLS, describeMatrix } from "../faults/matrix.js";
import { seeded, seeds } from "../support/random.js";
import { describeOnS3 } from "../support/s3.js";
import { sampleOfEach, sized } from "../support/sample.js";

describeOnS3("a seeded part of the crash matrix, on S3", (s3) => {
  const random = seeded(seeds(1).at(-1));
  const writers = [...new Set(CELLS.map(({ writer }) => writer))];
  const ofEachWriter = writers.map((writer) => random.pick(CELLS.filter((cell) => cell.writer === writer)));
  const ofEachFault = sampleOfEach(CELLS, ({ fault }) => fault);
  describeMatrix(sized(ofEachFault, ofEachWriter), s3);
});
