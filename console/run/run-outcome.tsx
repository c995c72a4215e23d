// What a run was given, and what came of it.
import type { ReactNode } from 'react';
import type { Json } from '../../src/json/json.js';
import type { RunResult } from '../../src/protocol/run-types.js';
import type { UndoReport } from '../../src/protocol/undo.js';
import { route } from '../api/fetch-api.js';
import { useApi } from '../api/queries.js';
import { Alert } from '../components/alert.js';
import { QueryView } from '../components/query-view.js';
import { Markdown } from '../components/text.js';
import { ErrorDetails, Section, Value } from '../components/value.js';

const REMAINING_REASONS: Record<UndoReport['remaining'][number]['reason'], string> = {
  no_undo: 'it has no undo',
  failed: 'its undo failed',
  unknown: 'it may not have happened',
  earlier_run: 'it belongs to the run that this one was forked from',
  not_reached: 'the undo did not get that far, so undo the run again',
};

export function RunOutcome({ runId, hasEnded }: { runId: string; hasEnded: boolean }): ReactNode {
  const input = useApi<{ input: Json }>(route`/runs/${runId}/input`, { staleTime: Number.POSITIVE_INFINITY });
  // The last event is written just before the run closes, so the read waits for that.
  const result = useApi<RunResult<Json>>(route`/runs/${runId}/result`, { query: { wait: 10 }, enabled: hasEnded });
  return (
    <>
      {hasEnded && <QueryView query={result}>{(ended) => <Result result={ended} />}</QueryView>}
      <Section title="Input">
        <div className="panel">
          <QueryView query={input}>{(given) => <Value value={given.input} />}</QueryView>
        </div>
      </Section>
    </>
  );
}

function Result({ result: { output, error, undo } }: { result: RunResult<Json> }): ReactNode {
  return (
    <>
      {error && <ErrorDetails error={error} />}
      {undo && (
        <Alert tone={undo.remaining.length > 0 ? 'warning' : 'neutral'}>
          Undone: {undo.undone.map(({ tool }) => tool).join(', ') || 'nothing'}.
          {undo.remaining.map(({ idempotencyKey, tool, reason }) => (
            <p key={idempotencyKey}>
              The call of {tool} was not undone: {REMAINING_REASONS[reason]}.
            </p>
          ))}
        </Alert>
      )}
      {output !== null && output !== undefined && (
        <Section title="Output">
          <div className="panel">
            {typeof output === 'string' ? <Markdown text={output} /> : <Value value={output} />}
          </div>
        </Section>
      )}
    </>
  );
}
