/** One conflict: what the base and each side hold, and what would resolve it. */
import type { ComponentChildren, VNode } from "preact";
import type { MergeConflict, MergeEntity } from "../../../feed/errors.js";
import { type Json, readJson } from "../../../feed/values/json-reader.js";
import { imageOf, isSame } from "../changes/change.js";
import { Name, Prose } from "../parts/stored-text.js";
import { Value } from "../parts/value.js";

const ADVICE: Readonly<Record<MergeConflict["kind"], string>> = {
  divergent_insert: "Give the row the same values on both branches, or delete it on one.",
  divergent_update: "Give the row the same values on both branches, or undo the update on one.",
  delete_vs_update: "Delete the row on both branches, or give it the same values on both.",
  orphan_edge: "Delete the edge on the branch that has it, or bring the node back on the other.",
  unique_violation: "Give one of the two rows another value, or delete it, on the branch that wrote it.",
  cardinality_violation: "Add or delete edges on either branch, until those of both together are within the bounds.",
  value_constraint_violation: "Give the row a value for that property, on the branch that wrote the row.",
};

export interface Branches {
  readonly source: string;
  readonly target: string;
}

type Cells = Map<string, Json>;

export function ConflictCard({ conflict, source, target }: Branches & { conflict: MergeConflict }): VNode {
  const { kind, clashes_with: others = [] } = conflict;
  // A node that breaks `@card` is itself the same everywhere.
  const entities = kind === "cardinality_violation" ? others : [conflict, ...others];
  return (
    <article class="card conflict" data-row tabIndex={-1}>
      <header class="facts">
        <span class="tag bad">{kind.replaceAll("_", " ")}</span>
        <EntityName entity={conflict} />
        <Prose text={conflict.message} />
      </header>
      <table>
        <thead>
          <tr>
            <th scope="col">{others.length > 0 ? "Row" : "Property"}</th>
            <th scope="col">Base</th>
            <th scope="col">
              Source <Name text={source} />
            </th>
            <th scope="col">
              Target <Name text={target} />
            </th>
          </tr>
        </thead>
        <tbody>
          {others.length > 0 ? (
            entities.map((entity) => <EntityRow entity={entity} />)
          ) : (
            <PropertyRows entity={conflict} />
          )}
        </tbody>
      </table>
      <p class="more">{ADVICE[kind]}</p>
    </article>
  );
}

function EntityName({ entity }: { entity: MergeEntity }): VNode {
  return (
    <span>
      <span class="type">
        <Name text={entity.type_name} />
      </span>{" "}
      <span class="entity">
        <Name text={entity.entity_id} />
      </span>
    </span>
  );
}

function PropertyRows({ entity }: { entity: MergeEntity }): VNode {
  const sides = sidesOf(entity);
  const names = [...new Set(sides.flatMap((side) => [...(side?.keys() ?? [])]))];
  return (
    <>
      {names.map((name, row) => (
        <tr>
          <th scope="row">
            <Name text={name} />
          </th>
          {sides.map((side, column) =>
            side === undefined ? (
              row === 0 && <Absence entity={entity} column={column} rows={names.length} />
            ) : (
              <td>{cell(sides, column, name)}</td>
            ),
          )}
        </tr>
      ))}
    </>
  );
}

function EntityRow({ entity }: { entity: MergeEntity }): VNode {
  const sides = sidesOf(entity);
  return (
    <tr>
      <th scope="row">
        <EntityName entity={entity} />
      </th>
      {sides.map((side, column) =>
        side === undefined ? (
          <Absence entity={entity} column={column} rows={1} />
        ) : (
          <td>
            <dl class="image">
              {[...side.keys()].map((name) => (
                <div>
                  <dt>
                    <Name text={name} />
                  </dt>
                  <dd>{cell(sides, column, name)}</dd>
                </div>
              ))}
            </dl>
          </td>
        ),
      )}
    </tr>
  );
}

function Absence({ entity, column, rows }: { entity: MergeEntity; column: number; rows: number }): VNode {
  let words = typeof entity.base === "string" ? "deleted" : "does not exist";
  if (column === 0 && entity.base === undefined) words = "the merge bases disagree";
  return (
    <td class="absent" rowSpan={rows}>
      {words}
    </td>
  );
}

/** It is marked where it differs from the base, and a long one opens where it differs from another side. */
function cell(sides: readonly (Cells | undefined)[], column: number, name: string): ComponentChildren {
  const [base, source, target] = sides.map((side) => side?.get(name));
  const value = [base, source, target][column];
  const other = [source, target, source][column];
  const shown = <Value value={value} other={[other, target, base].find((one) => !isSame(value, one))} />;
  return isSame(value, base) ? shown : <mark>{shown}</mark>;
}

function sidesOf({ base, source, target }: MergeEntity): (Cells | undefined)[] {
  return [base, source, target].map((text) => {
    const image = typeof text === "string" ? imageOf(readJson(text)) : undefined;
    const ends = Array.from(image?.endpoints ?? [], ([end, id]) => [`(${end})`, id] as const);
    return image && new Map([...ends, ...image.properties]);
  });
}
