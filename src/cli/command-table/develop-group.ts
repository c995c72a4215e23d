import { createOption } from 'commander';
import { DEFAULT_MODEL } from '../../models/default-models.js';
import type { CommandSpec } from './command-spec.js';
import {
  assignOption,
  createIntegerOption,
  createRepeatableOption,
  inputOptions,
  modelOption,
} from './shared-options.js';

export const DEVELOP_COMMANDS: CommandSpec[] = [
  {
    usage: 'init [folder]',
    summary: 'Make a project that runs at once, with a test.',
    detail: 'It overwrites nothing. In a terminal it asks for the choices that no flag has made.',
    options: [
      createOption('--kind <kind>', 'what to make (default: crew)').choices(['crew', 'flow']),
      createOption('--language <language>', 'how agents and tasks are written (default: typescript)').choices([
        'typescript',
        'yaml',
      ]),
      createOption('--no-install', 'do not run npm install'),
      createOption('-y, --yes', 'take the defaults without asking'),
    ],
    examples: ['init', 'init my-flow --kind flow --language yaml'],
    load: () => import('../commands/init-command.js'),
  },
  {
    usage: 'check',
    summary: 'Verify the project without running it.',
    options: [
      createOption('--runs', 'also tell which open runs this code could not serve, before it is deployed'),
      assignOption,
    ],
    examples: ['check --project examples/quote', 'check --runs'],
    load: () => import('../commands/check-command.js'),
  },
  {
    usage: 'plot [name]',
    summary: 'Draw a flow or a crew.',
    options: [
      createOption('--format <format>', 'the output format (default: by the ending of --out, else mermaid)').choices([
        'mermaid',
        'svg',
        'html',
      ]),
      createOption('--out <file>', 'write to this file instead of stdout'),
      createOption('--run <id>', 'highlight the path that this run took'),
      assignOption,
    ],
    examples: ['plot quote --out quote.html --run quote-42'],
    load: () => import('../commands/plot-command.js'),
  },
  {
    usage: 'record <id>',
    summary: 'Write a run to a file, for "rehearse" and "eval".',
    detail: 'The file holds all prompts, results and uploads of the run. API keys are removed.',
    options: [
      createOption('--out <file>', 'the file to write').makeOptionMandatory(),
      createRepeatableOption('--redact <field>', "replace this field's values wherever they occur"),
    ],
    examples: ['record quote-42 --out recordings/quote.json --redact email'],
    load: () => import('../commands/record-command.js'),
  },
  {
    usage: 'rehearse <files...>',
    summary: 'Run this code against recordings, and show what would differ.',
    detail:
      'No tool with an effect is called, and no step that is declared once. Plain steps and hooks do run. Models are ' +
      'paid from the first changed request on. The exit code is 1 if an outcome, an output or an effect differs.',
    options: [
      createOption('--offline', 'stop at a changed model request, and pay nothing'),
      modelOption,
      createOption(
        '--on-new-effect <action>',
        'what to do at an effect that the recording lacks (default: stub)',
      ).choices(['stub', 'stop']),
      createOption('--allow-reads', 'call the real tool for a read that the recording lacks'),
      assignOption,
    ],
    examples: ['rehearse recordings --offline', `rehearse recordings/quote.json --model ${DEFAULT_MODEL}`],
    handlesInterruption: true,
    load: () => import('../commands/rehearse-command.js'),
  },
  {
    usage: 'eval [name]',
    summary: 'Run a flow, crew or agent over a set of cases, and score it.',
    detail:
      'Models are paid, and read tools run. Effects are stubbed. After an interruption, the same command goes on where ' +
      'it stopped. The exit code is 1 if a score is below its threshold or worse than the baseline, or if any is missing.',
    options: [
      createOption('--cases <file>', 'CSV, JSON Lines, a recording, or a folder of recordings').makeOptionMandatory(),
      createOption('--scorers <file>', 'a module that exports "scorers"; default: exact match with "expected"'),
      createIntegerOption('-n, --iterations <count>', 'runs of each case', 1, 100).default(1),
      createRepeatableOption('--threshold <[scorer=]score>', 'fail if a mean score is below this, from 0 to 1'),
      createOption('--baseline <file>', 'compare with this baseline'),
      createOption('--save-baseline <file>', 'save the scores as a baseline'),
      createRepeatableOption('--out <file>', 'write a report: .html, .json, or .xml for JUnit'),
      createOption('--budget <dollars>', 'the most to spend, judges included (default: 5)'),
      modelOption,
      createOption('--judge <model>', 'the model that applies rubrics'),
      createIntegerOption('--concurrency <count>', 'runs at work at a time', 1, 100).default(5),
      createOption('--timeout <duration>', 'the longest that a run or a scorer may take').default('10m'),
      createOption('--real-effects', 'really call the tools with an effect, except those that need approval'),
      createOption('--restart', 'discard an unfinished eval instead of going on with it'),
      assignOption,
    ],
    examples: [
      'eval triage --cases evals/cases.csv --threshold 0.8',
      'eval triage --cases evals/cases.csv --scorers evals/scorers.ts -n 3 --baseline evals/baseline.json --out report.html',
    ],
    handlesInterruption: true,
    load: () => import('../commands/eval-command.js'),
  },
  {
    usage: 'test [name]',
    summary: 'Run a crew several times, and have a model score it.',
    detail: 'These are real runs: models are paid and tools have their effects.',
    options: [
      createIntegerOption('-n, --iterations <count>', 'how many times to run the crew', 1, 100).default(3),
      createOption('--judge <model>', 'the model that gives the scores'),
      ...inputOptions,
      modelOption,
    ],
    examples: [`test research -n 3 --input topic=tides --judge ${DEFAULT_MODEL}`],
    load: () => import('../commands/test-command.js'),
  },
];
