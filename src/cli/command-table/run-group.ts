import { createOption } from 'commander';
import type { CommandSpec } from './command-spec.js';
import {
  createIntegerOption,
  createRepeatableOption,
  fileOption,
  forkOptions,
  inputOptions,
  runFilterOptions,
  startOptions,
  tenantOption,
  yesOption,
} from './shared-options.js';

export const RUN_COMMANDS: CommandSpec[] = [
  {
    usage: 'run [name]',
    summary: 'Start a flow, crew or agent, and follow it.',
    detail: 'Progress goes to stderr and the output to stdout. Ctrl-C leaves the run resumable.',
    options: [
      ...inputOptions,
      fileOption,
      tenantOption,
      ...startOptions,
      createOption('--each <file>', 'run a crew for each row of a CSV or JSON Lines file'),
      createIntegerOption('--concurrency <count>', 'how many rows of --each run at a time (default: 5)', 1, 100),
    ],
    examples: ['run quote --input customer=ada@example.com --id quote-42', 'run research --each topics.csv'],
    load: () => import('../commands/run-command.js'),
  },
  {
    usage: 'fork <id>',
    summary: "Start a new run from a step of a flow's run.",
    options: [
      createOption('--from <step>', 'the step to start from (default: where the run stopped)'),
      createRepeatableOption('--set <field=value>', 'change one field of the state'),
      createOption('--state <json|@file>', 'fields of the state to change, as a JSON object'),
      ...forkOptions,
    ],
    examples: ['fork quote-42 --from draft --set note=urgent --dry-run'],
    load: () => import('../commands/fork-command.js'),
  },
  {
    usage: 'replay <id>',
    summary: "Start a new run from a task of a crew's run.",
    options: [createOption('--from <task>', 'the task to start from (default: the first unfinished)'), ...forkOptions],
    examples: ['replay research-7 --from write'],
    load: () => import('../commands/fork-command.js'),
  },
  {
    usage: 'upgrade [id]',
    summary: 'Move open runs to the deployed plan.',
    detail: 'A run keeps its id and its open requests. One that would repeat or skip a step is left as it is.',
    options: [
      createOption('--all', 'upgrade every open run'),
      ...runFilterOptions,
      createOption('--dry-run', 'show what would happen, and change nothing'),
    ],
    examples: ['upgrade quote-42', 'upgrade --name quote --waiting blocked --dry-run'],
    load: () => import('../commands/upgrade-command.js'),
  },
  {
    usage: 'cancel <id>',
    summary: 'Stop a run.',
    options: [createOption('--undo', 'also undo its finished effects')],
    examples: ['cancel quote-42', 'cancel invoice-7 --undo'],
    load: () => import('../commands/cancel-command.js'),
  },
  {
    usage: 'undo <id>',
    summary: 'Undo the effects of a run that has ended, newest first.',
    detail: 'The undo is a run of its own. An effect whose tool has no undo is listed, and stays as it is.',
    options: [createOption('--detach', 'start the undo, and exit without following it'), yesOption],
    examples: ['undo invoice-7'],
    load: () => import('../commands/undo-command.js'),
  },
];
