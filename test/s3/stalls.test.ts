import { objectsAt } from "../../src/api/local-graph.js";
import { describeStalls } from "../faults/stalls.js";
import { seeded, seeds } from "../support/random.js";
import { describeOnS3 } from "../support/s3.js";
import { FULL } from "../support/sample.js";

describeOnS3("a stall on S3", (s3) => {
  const storage = {
    place: s3.place,
    /** The request is held on its way to the server, where its sender can no longer call it back. Lance's count too. */
    watch(place, onRequest) {
      s3.meddle = async (line) => void (await onRequest(line));
      return objectsAt(place);
    },
    decisive: /^PUT .*\/(branches|drafts|folds|verdicts|cleanups|commits\/packs)\//,
    // The suite on a disk stalls before every read as well. Here each takes seconds, and only a write can outlast its sender.
    choose(requests, name) {
      const { chance } = seeded(seeds(1).at(-1) + name.length);
      return requests.filter(({ line }) => !/^(GET|HEAD) /.test(line) || chance(0.1));
    },
    // A clock that is set forward would void the requests' signatures.
    graceMs: 0,
    passGrace: () => undefined,
  };
  describeStalls(storage, FULL ? undefined : ["a load"]);
});
