// Prints a rehearsal as a diff against its recording.
import { structuredPatch } from 'diff';
import type { Json } from '../../json/json.js';
import type { RecordedOutcome } from '../../protocol/recording.js';
import type { RehearsedEffect } from '../../testing/rehearsal/compare-recordings.js';
import type { RehearsalReport } from '../../testing/rehearsal/rehearse.js';
import { formatCount, truncate } from '../../text.js';
import { escapeHidden, toSingleLine } from '../terminal/safe-text.js';
import type { TextPart } from '../terminal/terminal-output.js';
import { formatDollars } from './format-values.js';

type Line = TextPart[];

const MAX_LINES = 40;
const MAX_LINE_CHARACTERS = 400;
const MAX_EDITS = 2000;

export function formatRehearsal(report: RehearsalReport & { file: string }): Line[] {
  const { file, isSame, stopped, outcome, output, files, warnings } = report;
  const verdict = isSame ? { green: 'same' } : { red: stopped ? 'stopped' : 'different' };
  const lacksEnd: Line[] | undefined = stopped && [[{ dim: 'not reached' }]];
  const formatSection = (name: string, [first = [], ...rest]: Line[]): Line[] =>
    first.length === 0
      ? []
      : [[{ dim: `  ${name.padEnd(9)}` }, ...first], ...cut(rest).map((line) => [' '.repeat(11), ...line])];
  const paths = [...new Set([files.recorded, files.rehearsed].flatMap(Object.keys))].filter(
    (path) => files.recorded[path] !== files.rehearsed[path],
  );
  return [
    [{ bold: toSingleLine(file) }, ': ', verdict],
    ...formatSection('stopped', stopped ? [[escapeHidden(toSingleLine(stopped.message))]] : []),
    ...formatSection('path', formatPath(report)),
    ...formatSection(
      'outcome',
      lacksEnd ??
        (outcome.isSame
          ? [[formatOutcome(outcome.rehearsed)]]
          : [mark('-', formatOutcome(outcome.recorded)), mark('+', formatOutcome(outcome.rehearsed))]),
    ),
    ...formatSection(
      'output',
      lacksEnd ?? (output.isSame ? [['the same']] : formatDiff(output.recorded, output.rehearsed)),
    ),
    ...formatSection(
      'files',
      stopped
        ? []
        : paths.flatMap((path) => [mark('~', path), ...formatDiff(files.recorded[path], files.rehearsed[path])]),
    ),
    ...formatSection('effects', formatEffects(report)),
    ...formatSection('requests', formatRequests(report)),
    ...formatSection('models', formatModels(report)),
    ...formatSection(
      'warning',
      warnings.map((warning) => [warning]),
    ),
    [],
  ];
}

function mark(sign: string, text: string): Line {
  const line = `${sign} ${truncate(escapeHidden(text), MAX_LINE_CHARACTERS)}`;
  return [{ '+': { green: line }, '-': { red: line }, '~': { yellow: line } }[sign] ?? { dim: line }];
}

const cut = (lines: Line[]): Line[] =>
  lines.length <= MAX_LINES
    ? lines
    : [
        ...lines.slice(0, MAX_LINES),
        [{ dim: `${formatCount(lines.length - MAX_LINES, 'more line')}; --json has them all` }],
      ];

function formatOutcome({ status, outcome, error }: RecordedOutcome): string {
  return toSingleLine(
    [status, outcome && `at ${outcome}`, error && `(${error.code}: ${error.message})`].filter(Boolean).join(' '),
  );
}

function formatDiff(recorded: Json | undefined, rehearsed: Json | undefined): Line[] {
  const areTexts = [recorded, rehearsed].every((value) => typeof value === 'string' || value === undefined);
  // The line breaks within a JSON string are kept, so that a long text shows only the lines that have changed.
  const toText = (value: Json = ''): string =>
    `${areTexts ? (value as string) : JSON.stringify(value, null, 2).replaceAll('\\n', '\\n\n')}\n`;
  const patch = structuredPatch('', '', toText(recorded), toText(rehearsed), '', '', {
    context: 1,
    maxEditLength: MAX_EDITS,
  });
  const lines = patch?.hunks.flatMap((hunk) => hunk.lines) ?? ['~ wholly different'];
  return lines.map((line) => mark(line.slice(0, 1), line.slice(1)));
}

/** Shows the changed steps, each with the step before it. */
function formatPath({ path }: RehearsalReport): Line[] {
  if (path.every(({ change }) => !change)) return [[`the same ${formatCount(path.length, 'step')}`]];
  const shown = path.filter(({ change }, index) => change ?? path[index + 1]?.change);
  return shown.map(({ step, change }) => mark({ added: '+', dropped: '-', same: ' ' }[change ?? 'same'], step));
}

function formatEffects({ effects: { added, dropped, changed, unchanged }, stopped }: RehearsalReport): Line[] {
  const formatName = ({ tool, source, isStep }: RehearsedEffect): string =>
    isStep ? `the step ${source}` : `${tool} at ${source}`;
  const formatCall = (effect: RehearsedEffect): string =>
    `${formatName(effect)} ${effect.isStep ? '' : JSON.stringify(effect.args)}`;
  const counts = { added, [stopped ? 'not reached' : 'dropped']: dropped, changed, unchanged };
  const summary = Object.entries(counts).flatMap(([name, { length }]) => (length > 0 ? `${length} ${name}` : []));
  return [
    [summary.join(', ') || 'none'],
    ...added.map((effect) => mark('+', formatCall(effect))),
    ...changed.flatMap((effect) => [
      mark('~', formatName(effect)),
      ...formatDiff(effect.recordedArgs, effect.args).map((line) => ['  ', ...line]),
    ]),
    ...dropped.map((effect) => mark('-', formatCall(effect))),
  ];
}

function formatRequests({ requests: { added, dropped }, stopped }: RehearsalReport): Line[] {
  const format = ({ kind, tool, source }: (typeof added)[number]): string =>
    `${kind}${tool ? ` of ${tool}` : ''} at ${source}`;
  return [
    ...added.map((request) =>
      mark('+', format(request) + (request.kind === 'approval' && !stopped ? ', taken as approved' : '')),
    ),
    ...(stopped ? [] : dropped).map((request) => mark('-', format(request))),
  ];
}

function formatModels({ modelCalls: { reused, paid, firstChange }, cost, stopped }: RehearsalReport): Line[] {
  const format = (amount: number | undefined): string =>
    amount === undefined ? 'an unknown amount' : formatDollars(amount);
  const hasPrices = !stopped && (cost.recorded ?? cost.rehearsed) !== undefined;
  return [
    [`${reused} reused, ${paid} paid${paid > 0 && cost.paid !== undefined ? ` (${format(cost.paid)})` : ''}`],
    ...(firstChange && stopped?.code !== 'new_model_call' ? [[`The first change: ${toSingleLine(firstChange)}.`]] : []),
    ...(hasPrices ? [[`The run cost ${format(cost.recorded)}, and would now cost ${format(cost.rehearsed)}.`]] : []),
  ];
}
