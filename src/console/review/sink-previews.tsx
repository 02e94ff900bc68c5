/** What a merge would send each sink of its target, through that sink's own view. */
import type { VNode } from "preact";
import { messageOf } from "../../../feed/errors.js";
import type { SinkStatus } from "../../client/api.js";
import { ChangeRow } from "../changes/change-row.js";
import { keyOf, readChange } from "../changes/change.js";
import { SchemaChanges } from "../changes/schema-changes.js";
import { Counts, totalOf } from "../changes/summary.js";
import { NO_FILTERS } from "../parts/fields.js";
import { counted } from "../parts/figures.js";
import { Failure } from "../parts/notices.js";
import { Name, Prose } from "../parts/stored-text.js";
import { useSession } from "../shell/session.js";
import { useLoad } from "../shell/use-load.js";
import { useSideLoad } from "../shell/use-side-load.js";

export function SinkPreviews({ source, target }: { source: string; target: string }): VNode | null {
  const { api } = useSession();
  const { value, error } = useLoad("sinks", (signal) => api.sinks({}, signal));
  if (error !== undefined) return <Failure error={error} />;
  const sinks = value?.sinks.filter(({ branch }) => branch === target) ?? [];
  if (sinks.length === 0) return null;
  return (
    <section class="card" aria-label="What each sink would receive">
      <h2>What each sink would receive</h2>
      <ul class="listing">
        {sinks.map((sink) => (
          <Preview key={sink.name} sink={sink} source={source} />
        ))}
      </ul>
    </section>
  );
}

function Preview({ sink, source }: { sink: SinkStatus; source: string }): VNode {
  const { api } = useSession();
  const { ref, value, error } = useSideLoad(sink.name, async (signal) => {
    const preview = await api.sinkPreview(sink.name, source, signal);
    return { ...preview, changes: preview.changes.map(readChange) };
  });
  const { summary = [], schema = [], changes = [] } = value ?? {};
  const total = totalOf(summary, NO_FILTERS);
  return (
    <li class="preview" aria-label={sink.name}>
      <div class="facts">
        <strong ref={ref}>
          <Name text={sink.name} />
        </strong>
        <span>{sink.output}</span>
        {total > 0 && <Counts counts={summary} label="Changes" />}
        {value !== undefined && total === 0 && <span>{schema.length === 0 ? "nothing" : "no change to any row"}</span>}
        {value === undefined && (error === undefined ? "…" : <Prose text={`No preview: ${messageOf(error)}`} />)}
      </div>
      <SchemaChanges schema={schema} />
      {changes.length > 0 && (
        <details>
          <summary>
            Show {total > changes.length && "the first "}
            {counted(changes.length, "change")}
          </summary>
          <ol class="rows">
            {changes.map((change) => (
              <ChangeRow key={keyOf(change)} change={change} steps={schema} />
            ))}
          </ol>
        </details>
      )}
    </li>
  );
}
