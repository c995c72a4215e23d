import type { Option } from 'commander';
import { COMMAND_GROUPS } from '../../src/cli/command-table/command-groups.js';
import type { CommandSpec } from '../../src/cli/command-table/command-spec.js';
import { createProgram } from '../../src/cli/parse-command-line.js';
import { code, fence, linkToHeading, listAlternatives, paragraph, table, toSentence } from './markdown.js';

const toHeading = ({ usage }: CommandSpec): string => code(`evercrew ${usage.split(' ')[0]}`);

/** Help is plain text, so its flags, variables and quoted commands become code spans here. */
const markCode = (text: string): string =>
  text.replace(/"([a-z][\w ]*)"|(--[a-z-]+|\b[A-Z]+_[A-Z_]+\b)/g, (_, quoted, word) => code(quoted ?? word));

export function renderCommandsPage(): string[] {
  const groups = Object.entries(COMMAND_GROUPS);
  return [
    '# Commands',
    paragraph(`This page lists every command of \`evercrew\` with its flags. Adding \`--help\` to a command prints the same
      in the terminal. An argument in angle brackets is required, and one in square brackets is optional. \`<id>\` is
      the id of a run or a schedule, and \`[name]\` is a flow, crew or agent.`),
    paragraph(`The exit code is 0 on success, 1 if the run failed or was cancelled, and 2 for any other error. With
      \`--json\`, an error is printed with its [code](errors.md).`),
    table(
      ['Group', 'Command', 'What it does'],
      groups.flatMap(([group, commands]) =>
        commands.map((command, index) => [
          index === 0 ? group : '',
          linkToHeading(toHeading(command)),
          markCode(command.summary),
        ]),
      ),
    ),
    '## Flags of every command',
    renderOptions(createProgram().options),
    ...groups.flatMap(([group, commands]) => [`## ${group}`, ...commands.flatMap(renderCommand)]),
  ];
}

function renderCommand(command: CommandSpec): string[] {
  const { usage, summary, detail = '', options = [], examples } = command;
  return [
    `### ${toHeading(command)}`,
    fence('text', [`evercrew ${usage}${options.length > 0 ? ' [flags]' : ''}`]),
    paragraph(markCode(`${summary} ${detail}`)),
    renderOptions(options),
    fence(
      'sh',
      examples.map((example) => `evercrew ${example}`),
    ),
  ];
}

function renderOptions(options: readonly Option[]): string {
  const rows = options.map(({ flags, description, argChoices, defaultValue, mandatory }) => {
    const [stated = '', statedDefault = ''] = / \(default: (.*)\)/.exec(description) ?? [];
    const meaning = [
      toSentence(markCode(description.replace(stated, '').replace('; repeatable', ''))),
      argChoices && `It takes ${listAlternatives(argChoices.map(code))}.`,
      description.endsWith('; repeatable') && 'It may be repeated.',
    ];
    const fallback = markCode(String(defaultValue ?? statedDefault));
    return [code(flags), meaning.filter(Boolean).join(' '), mandatory ? 'none; it is required' : fallback];
  });
  const columns = rows.some(([, , fallback]) => fallback) ? 3 : 2;
  return table(
    ['Flag', 'Meaning', 'Default'].slice(0, columns),
    rows.map((row) => row.slice(0, columns)),
  );
}
