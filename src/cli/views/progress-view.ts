// Formats a run's events as the progress lines that a command prints while it follows the run.

import type { RunEvent } from '../../protocol/run-events.js';
import { formatCount, formatNumber, truncate } from '../../text.js';
import { stripControls, toSingleLine } from '../terminal/safe-text.js';
import type { TextPart } from '../terminal/terminal-output.js';

const abbreviate = (text: string): string => truncate(toSingleLine(text), 300);
const formatRetry = (delayMs: number): string => `retrying in ${Number((delayMs / 1000).toFixed(1))} s`;
const formatLabel = (label: string | undefined): string => (label === undefined ? '' : ` → ${label}`);

/** Formats an event as one line of a run's progress. Returns undefined for the events that are not shown. */
export function formatProgressLine({ type, payload }: RunEvent): TextPart[] | undefined {
  switch (type) {
    case 'step.started':
      if (payload.kind === 'end') return undefined;
      return [
        { cyan: '▸ ' },
        { bold: payload.step },
        { dim: payload.attempt > 1 ? ` (attempt ${payload.attempt})` : '' },
      ];
    case 'step.finished':
      return payload.label === undefined ? undefined : [`  ${payload.step}${formatLabel(payload.label)}`];
    case 'step.failed':
      return [{ red: `  ${payload.step} failed${formatLabel(payload.label)}: ` }, abbreviate(payload.message)];
    case 'step.retrying':
      return [{ yellow: `  ${payload.step}, ${formatRetry(payload.delayMs)}: ` }, abbreviate(payload.message)];
    case 'step.exhausted':
      return [{ yellow: `  ${payload.step} has used all its attempts${formatLabel(payload.label)}` }];
    case 'step.joinTimedOut':
      return [
        { yellow: `  ${payload.step} gave up waiting for ${payload.missing.join(', ')}${formatLabel(payload.label)}` },
      ];
    case 'step.published':
      return [{ dim: `  ${payload.step} published ${abbreviate(payload.name)}` }];
    case 'python.printed':
      return [{ dim: '  │ ' }, stripControls(payload.text)];
    case 'python.warned':
      return [{ yellow: '  warning: ' }, abbreviate(payload.message)];
    case 'flow.overBudget':
      return [{ yellow: `  ${payload.flow} has spent its ${payload.budget} budget${formatLabel(payload.label)}` }];
    case 'run.upgraded':
      return [{ dim: `  ${payload.name} moved to the deployed plan` }];
    case 'run.undoing':
      return [{ cyan: '▸ ' }, { bold: 'undo' }, { dim: ` (${formatCount(payload.effects, 'effect')})` }];
    case 'flow.cancelling':
      return [{ yellow: `  ${payload.flow} was cancelled${formatLabel(payload.label)}` }];
    case 'flow.restarted':
      return [{ dim: `  ${payload.flow} starts again` }];
    case 'flow.migrated':
      return [{ dim: `  state migrated from version ${payload.from} to ${payload.to}` }];
    case 'item.finished':
      return [{ green: `  ${payload.done} of ${payload.total} done` }];
    case 'item.failed':
      return [
        { red: `  ${payload.done} of ${payload.total} done; number ${payload.index + 1} failed: ` },
        abbreviate(payload.message),
      ];
    case 'task.started':
      return [{ cyan: '  ▸ ' }, `task ${payload.task}`];
    case 'task.finished':
      return payload.reused ? [{ dim: `  task ${payload.task}: kept from the earlier run` }] : undefined;
    case 'task.skipped':
      return [{ dim: `  task ${payload.task}: skipped` }];
    case 'task.revising':
      return [{ yellow: `    revising ${payload.task} after a ${payload.cause}` }];
    case 'task.failed':
      return [{ red: `    task ${payload.task} failed: ` }, abbreviate(payload.message)];
    case 'agent.started':
      return [
        `    ${abbreviate(payload.agent)}`,
        { dim: payload.delegatedBy ? ` works for ${abbreviate(payload.delegatedBy)}` : ' is working' },
      ];
    case 'agent.turn': {
      const tokens = `${formatCount(payload.inputTokens, 'token')} in, ${formatNumber(payload.outputTokens)} out`;
      return [
        {
          dim: `    ${abbreviate(payload.agent)}: ${payload.recorded ? 'recorded reply' : `${tokens} (${abbreviate(payload.model)})`}`,
        },
      ];
    }
    case 'agent.retrying':
      return [
        { yellow: `    ${abbreviate(payload.agent)}, ${formatRetry(payload.delayMs)}: ` },
        abbreviate(payload.message),
      ];
    case 'agent.corrected':
      return [{ yellow: `    ${abbreviate(payload.agent)} was corrected: ` }, abbreviate(payload.message)];
    case 'agent.compacted':
      return [{ dim: `    ${abbreviate(payload.agent)}: context full (${payload.how})` }];
    case 'tool.started':
      return [`    tool ${abbreviate(payload.tool)}`];
    case 'tool.finished':
      return payload.recorded ? [{ dim: `    tool ${abbreviate(payload.tool)}: recorded result` }] : undefined;
    case 'tool.failed':
      return [{ red: `    tool ${abbreviate(payload.tool)} failed: ` }, abbreviate(payload.message)];
    case 'tool.undone':
      return [`    tool ${abbreviate(payload.tool)} undone`];
    case 'tool.late':
      return [{ yellow: `    tool ${abbreviate(payload.tool)} finished after it was given up for lost` }];
    case 'tool.repeated':
      return [
        { yellow: `    tool ${abbreviate(payload.tool)} was called again and gave its first result: ` },
        "it declares no effect. If it only reads, declare effect: 'read'.",
      ];
    case 'handoff.flagged':
      return [{ yellow: `    text from ${abbreviate(payload.from)} looks like instructions (${payload.policy})` }];
    case 'memory.recalled': {
      const { memories, passages, advice } = payload;
      return [{ dim: `    recalled ${memories} from memory, ${passages} from knowledge, ${advice} from training` }];
    }
    case 'memory.written':
      return payload.withheld > 0
        ? [{ yellow: `    ${abbreviate(payload.agent)}: kept from the shared memory` }]
        : undefined;
    case 'memory.embedderChanged':
      return [{ yellow: `    the embedder has changed: embedding anew with ${abbreviate(payload.to)}` }];
    case 'memory.degraded':
      return [{ yellow: `    going on without the ${payload.without}: ` }, abbreviate(payload.message)];
    case 'knowledge.indexed':
      return [{ dim: `    indexed ${abbreviate(payload.document)} (${payload.done} of ${payload.total})` }];
    case 'knowledge.embedded':
      return [{ dim: `    embedded ${formatNumber(payload.done)} of ${formatCount(payload.total, 'passage')}` }];
    case 'knowledge.skipped':
      return [{ yellow: `    ${formatCount(payload.total, 'file')} not read: ` }, abbreviate(payload.files.join(', '))];
    case 'request.escalated':
      return [{ yellow: `  the request was escalated to ${abbreviate(payload.roles.join(', '))}` }];
    case 'request.settled': {
      const { decision, by, claimedBy, edited } = payload;
      const names = claimedBy === undefined ? by.join(', ') : `${claimedBy} (unverified)`;
      return [
        '  ',
        abbreviate(
          `decision: ${decision}${names && ` by ${names}`}${edited ? `, with ${edited.join(', ')} changed` : ''}`,
        ),
      ];
    }
    case 'request.ignored':
    case 'message.ignored':
      return [
        { yellow: `  a ${type === 'request.ignored' ? 'decision' : 'message'} was ignored: ` },
        abbreviate(payload.reason),
      ];
    case 'message.received':
      return [`  received ${abbreviate(payload.name)}`];
    default:
      return undefined;
  }
}
