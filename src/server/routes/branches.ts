import { Type } from "../../../connectors/typebox/typebox.js";
import { hasCode } from "../../../feed/errors.js";
import { blockJson } from "../../../feed/wire.js";
import { errorBody, statusOf } from "../../client/protocol.js";
import { withSignedZeros } from "../../client/signed-zeros.js";
import { JSON_TYPE } from "../failures.js";
import type { Gate } from "../gate.js";
import type { App } from "../http-server.js";
import {
  answers,
  closed,
  Commit,
  Counts,
  Diff,
  diffOptions,
  Failure,
  GraphParams,
  NoQuery,
  NullableText,
  schemaDifferences,
  settings,
} from "../shapes.js";

const { Optional } = Type;
const Text = Type.String();
const pair = { source: Text, target: Optional(Type.String({ description: "Default: main" })) };

const Merged = Type.Object({
  source: Text,
  target: Text,
  outcome: Type.Enum(["already_up_to_date", "fast_forward", "merged"]),
  commit: Type.Union([Commit, Type.Null()]),
  actor_id: NullableText,
  dry_run: Optional(Type.Boolean()),
  summary: Optional(Counts),
  ...schemaDifferences,
  branch_deleted: Optional(Type.Boolean()),
  branch_delete_error_details: Optional(Failure),
});

export function branchRoutes(app: App, gate: Gate): void {
  const onRequest = gate.admitting();
  const common = { params: GraphParams, querystring: NoQuery };

  const Detail = Type.Object({ name: Text, head: Commit, from_commit_id: Optional(Text), updated_at: Type.Integer() });
  const Branches = Type.Object({ branches: Type.Immutable(Type.Array(Text)), details: Optional(Type.Array(Detail)) });
  const detailed = Optional(Type.Boolean({ description: "Also the head of each branch that the caller may read" }));
  const listing = { params: GraphParams, querystring: Type.Object({ detailed }, closed), response: answers(Branches) };
  app.get("/branches", { onRequest, schema: { summary: "The branches' names", ...listing } }, (request) =>
    request.query.detailed === true ? gate.graph(request).detailedBranches() : gate.graph(request).branches(),
  );

  app.post(
    "/branches",
    {
      onRequest: gate.admitting("branch_create"),
      schema: {
        summary: "Start a branch at another's head, or at a commit",
        ...common,
        body: Type.Object({ name: Text, from: Optional(Text), from_commit: Optional(Text) }, closed),
        response: answers(
          Type.Object({ uri: Text, name: Text, from: Text, from_commit_id: Text, actor_id: NullableText }),
        ),
      },
    },
    (request) => gate.writer(request).createBranch(request.body),
  );

  app.delete(
    "/branches/:name",
    {
      onRequest: gate.admitting("branch_delete"),
      schema: {
        summary: "Delete a branch. Its commits stay readable",
        params: Type.Object({ graph_id: Text, name: Text }),
        querystring: NoQuery,
        response: answers(Type.Object({ uri: Text, name: Text, actor_id: NullableText })),
      },
    },
    (request) => gate.writer(request).deleteBranch(request.params.name),
  );

  app.get(
    "/branches/diff",
    {
      onRequest,
      schema: {
        summary: "One page of a branch's net change since its merge base",
        params: GraphParams,
        querystring: Type.Object({ ...pair, ...diffOptions }, closed),
        response: answers(Diff),
      },
    },
    async (request, reply) =>
      reply.type(JSON_TYPE).send(blockJson(await gate.graph(request).branchDiff(request.query))),
  );

  app.get(
    "/branches/merge-base",
    {
      onRequest,
      schema: {
        summary: "The commit that a merge would compare both branches with",
        params: GraphParams,
        querystring: Type.Object(pair, closed),
        response: answers(
          Type.Object({
            source: Text,
            target: Text,
            source_commit_id: Text,
            target_commit_id: Text,
            merge_base: Commit,
          }),
        ),
      },
    },
    (request) => gate.graph(request).mergeBase(request.query),
  );

  const flag = Optional(Type.Boolean());
  app.post(
    "/branches/merge",
    {
      onRequest,
      schema: {
        summary: "Merge a branch as one commit, or with dry_run only see whether it would merge",
        ...common,
        body: Type.Object(
          {
            ...pair,
            delete_branch: flag,
            dry_run: flag,
            summary: flag,
            as_commit: flag,
            details: flag,
            images_as_text: flag,
            settings,
          },
          closed,
        ),
        response: answers(Merged),
      },
    },
    async (request, reply) => {
      try {
        return await gate.writer(request).merge(request.body);
      } catch (error) {
        if (!hasCode(error, "conflict") || request.body.details !== true) throw error;
        return reply.code(statusOf(error.code)).type(JSON_TYPE).serializer(withSignedZeros).send(errorBody(error));
      }
    },
  );
}
