// Nothing heavy is imported here, so that --help is quick.
import { InvalidArgumentError, Option } from 'commander';
import type { Session } from './session.js';

export interface CommandEntry {
  group: string;
  usage: string;
  summary: string;
  detail?: string;
  options?: Option[];
  examples: string[];
  /** It runs until it is interrupted, and then winds down by itself. */
  serves?: boolean;
  /** The command gives its exit code, or nothing for 0. */
  load(): Promise<{ default(session: Session, args: never, options: never): Promise<number | void> }>;
}

const option = (flags: string, description: string) => new Option(flags, description);

const repeatable = (flags: string, description: string) =>
  option(flags, `${description}; repeatable`).argParser((value, earlier: string[] | undefined) => [
    ...(earlier ?? []),
    value,
  ]);

const whole = (flags: string, description: string, least: number, most = Number.MAX_SAFE_INTEGER) =>
  option(flags, description).argParser((text) => {
    if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
    const range = most === Number.MAX_SAFE_INTEGER ? `of ${least} or more` : `from ${least} to ${most}`;
    throw new InvalidArgumentError(`Expected a whole number ${range}.`);
  });

const model = option('--model <model>', "override every agent's model");
const tenant = option('--tenant <tenant>', 'whose run it is');
const assign = repeatable('--assign <task=agent>', 'in a CrewAI project, the agent of a task');
const inputs = [
  assign,
  repeatable('--input <name=value>', 'one input'),
  option('--inputs <json|@file>', 'all inputs, as a JSON object'),
];
const starting = [
  option('--id <id>', 'the id of the run; the same id again joins that run'),
  model,
  option('--stream', 'show replies as models write them'),
  option('--detach', 'start the run and return'),
];
const yes = option('-y, --yes', 'do not ask for confirmation in a terminal');
const deciding = [
  option('--request <id>', 'which request, when several are pending'),
  option('--digest <digest>', 'refuse unless the request has this digest'),
  option('--comment <text>', 'a comment for the run'),
  option('--key <file>', 'sign with this private key (default: EVERCREW_APPROVER_KEY)'),
  option('--signature <signature>', 'a signature that was made elsewhere').conflicts('key'),
];
const forking = [...starting, option('--dry-run', 'only tell which effects would happen anew'), yes];

const grouped = (group: string, entries: Omit<CommandEntry, 'group'>[]) =>
  entries.map((entry) => ({ ...entry, group }));

export const COMMANDS: CommandEntry[] = [
  ...grouped('Run:', [
    {
      usage: 'run [name]',
      summary: 'Start a flow, crew or agent, and follow it.',
      detail: 'Progress goes to stderr and the output to stdout. Ctrl-C leaves the run resumable.',
      options: [
        ...inputs,
        tenant,
        ...starting,
        option('--each <file>', 'run a crew for each row of a CSV or JSON Lines file'),
        whole('--concurrency <count>', 'rows at work at a time (default: 5)', 1, 100),
      ],
      examples: ['run quote --input customer=ada@example.com --id quote-42', 'run research --each topics.csv'],
      load: () => import('./commands/run.js'),
    },
    {
      usage: 'dev',
      summary: 'Run the embedded server, its Web UI and a worker.',
      detail: 'State is kept in .evercrew (EVERCREW_HOME). Restart it to load changes to the project.',
      options: [
        whole('--port <port>', "the server's port (default: 7233 if free)", 0, 65_535),
        whole('--ui-port <port>', "the Web UI's port (default: 8233 if free)", 0, 65_535),
        model,
        assign,
      ],
      examples: ['dev --model ollama/llama3.2'],
      serves: true,
      load: () => import('./commands/dev.js'),
    },
    {
      usage: 'worker',
      summary: 'Run a worker for the server in TEMPORAL_ADDRESS.',
      detail: 'Ctrl-C or SIGTERM lets the calls in flight finish. A second one stops at once.',
      options: [model, assign],
      examples: ['worker --task-queue payments'],
      serves: true,
      load: () => import('./commands/worker.js'),
    },
    {
      usage: 'fork <id>',
      summary: "Start a new run from a step of a flow's run.",
      options: [
        option('--from <step>', 'the step to start from (default: where the run stopped)'),
        repeatable('--set <field=value>', 'change one field of the state'),
        option('--state <json|@file>', 'fields of the state to change, as a JSON object'),
        ...forking,
      ],
      examples: ['fork quote-42 --from draft --set note=urgent --dry-run'],
      load: () => import('./commands/fork.js'),
    },
    {
      usage: 'replay <id>',
      summary: "Start a new run from a task of a crew's run.",
      options: [option('--from <task>', 'the task to start from (default: the first unfinished)'), ...forking],
      examples: ['replay research-7 --from write'],
      load: () => import('./commands/fork.js'),
    },
    {
      usage: 'cancel <id>',
      summary: 'Stop a run.',
      examples: ['cancel quote-42'],
      load: () => import('./commands/cancel.js'),
    },
  ]),
  ...grouped('Decide:', [
    {
      usage: 'approve <id>',
      summary: 'Show what a run asks approval for, and approve it.',
      options: [...deciding, yes],
      examples: ['approve quote-42'],
      load: () => import('./commands/approve.js'),
    },
    {
      usage: 'reject <id>',
      summary: 'Show what a run asks approval for, and reject it.',
      options: deciding,
      examples: ['reject quote-42 --comment "The total is wrong."'],
      load: () => import('./commands/reject.js'),
    },
    {
      usage: 'answer <id> <answer>',
      summary: 'Answer a request with a label, or with text.',
      detail: 'An unknown outcome takes done, retry or fail.',
      options: [...deciding, option('--data <json|@file>', 'data that goes with the answer')],
      examples: ['answer quote-42 ready --comment "Checked by phone."'],
      load: () => import('./commands/answer.js'),
    },
    {
      usage: 'send <id> <name> [json]',
      summary: 'Give data to a .receive step.',
      options: [option('--message-id <id>', 'sending the same id again changes nothing')],
      examples: [`send chat-7 message '{"text":"Where is my order?"}'`, 'send chat-7 message @message.json'],
      load: () => import('./commands/send.js'),
    },
  ]),
  ...grouped('Inspect:', [
    {
      usage: 'list',
      summary: 'List runs.',
      options: [
        option('--status <status>', 'only these').choices(['running', 'waiting', 'completed', 'failed', 'cancelled']),
        option('--name <name>', 'only runs of this flow, crew or agent'),
        option('--tenant <tenant>', "only this tenant's runs"),
        whole('--limit <count>', 'the most to show', 1).default(100),
      ],
      examples: ['list --status waiting'],
      load: () => import('./commands/list.js'),
    },
    {
      usage: 'status <id>',
      summary: 'Show where a run is and what it waits for.',
      examples: ['status quote-42 --json'],
      load: () => import('./commands/status.js'),
    },
    {
      usage: 'result <id>',
      summary: 'Follow a run to its end, and print its output.',
      examples: ['result quote-42 > quote.json'],
      load: () => import('./commands/result.js'),
    },
    {
      usage: 'events <id>',
      summary: "Print a run's events, one a line.",
      options: [
        option('-f, --follow', 'keep going until the run ends'),
        whole('--after <sequence>', 'start after this event', 0),
      ],
      examples: ['events quote-42 --follow --json'],
      load: () => import('./commands/events.js'),
    },
    {
      usage: 'transcript <id>',
      summary: 'Show what each agent was sent and what it replied.',
      options: [option('--agent <role>', 'only this agent')],
      examples: ['transcript quote-42 --agent "Sales writer"'],
      load: () => import('./commands/transcript.js'),
    },
    {
      usage: 'receipts <id>',
      summary: 'List the effects that a run has started, with their keys and approvers.',
      examples: ['receipts quote-42'],
      load: () => import('./commands/receipts.js'),
    },
    {
      usage: 'files <id>',
      summary: "Fetch the output files of a run's tasks.",
      options: [
        option('--out <folder>', 'where to write them').default('output'),
        option('--force', 'replace files whose content differs'),
      ],
      examples: ['files research-7 --out reports'],
      load: () => import('./commands/files.js'),
    },
  ]),
  ...grouped('Schedule:', [
    {
      usage: 'schedule [name]',
      summary: 'Start a run again and again.',
      options: [
        option('--cron <expression>', 'when, as a cron expression'),
        option('--timezone <zone>', 'the time zone of --cron (default: UTC)'),
        option('--every <duration>', 'when, as an interval such as 15m'),
        option('--overlap <policy>', 'if the last run is still going (default: skip)').choices([
          'skip',
          'queue',
          'allow',
        ]),
        option('--id <id>', 'the id of the schedule; using it again replaces it (default: the name)'),
        ...inputs,
        tenant,
        model,
      ],
      examples: ['schedule digest --cron "0 9 * * MON-FRI" --timezone Europe/Paris'],
      load: () => import('./commands/schedule.js'),
    },
    {
      usage: 'schedules',
      summary: 'List schedules.',
      examples: ['schedules'],
      load: () => import('./commands/schedules.js'),
    },
    {
      usage: 'unschedule <id>',
      summary: 'Remove a schedule.',
      examples: ['unschedule digest'],
      load: () => import('./commands/unschedule.js'),
    },
  ]),
  ...grouped('Secure:', [
    {
      usage: 'keys <kind>',
      summary: 'Make an "approver" key, which signs decisions, or an "encryption" key.',
      options: [option('--out <file>', "the approver's private key file (default: approver.key)")],
      examples: ['keys approver --out ~/.config/evercrew/approver.key', 'keys encryption'],
      load: () => import('./commands/keys.js'),
    },
    {
      usage: 'codec',
      summary: 'Let the Web UI of an outside server read encrypted runs, from this machine.',
      options: [
        option('--ui <url>', "the Web UI's address (default: TEMPORAL_UI_URL)"),
        whole('--port <port>', 'the loopback port', 0, 65_535).default(8234),
      ],
      examples: ['codec --ui http://localhost:8080'],
      serves: true,
      load: () => import('./commands/codec.js'),
    },
  ]),
  ...grouped('Memory:', [
    {
      usage: 'memory <list|search|forget> [words...]',
      summary: 'Look at what agents remember, or remove it.',
      detail: 'Without --tenant or --all-tenants it covers only the runs that have no tenant.',
      options: [
        option('--tenant <tenant>', 'whose memory'),
        option('--all-tenants', "every tenant's"),
        option('--agent <name>', 'written by this agent'),
        option('--run <id>', 'written by this run'),
        option('--kind <kind>', 'of this kind').choices(['result', 'fact', 'advice', 'knowledge']),
        whole('--id <id>', 'this one entry', 1),
        option('--entity <name>', 'that name this person, firm, address or code'),
        whole('--limit <count>', 'at most this many (default: 50, or 10 for a search)', 1, 10_000),
        option('--all', 'forget with no other filter'),
        yes,
      ],
      examples: ['memory search late payment --tenant acme', 'memory forget --run quote-42 --all-tenants'],
      load: () => import('./commands/memory.js'),
    },
    {
      usage: 'train [name]',
      summary: "Review a crew's answers, and keep your comments as advice.",
      detail: 'These are real runs: models are paid and tools have their effects.',
      options: [whole('-n, --iterations <count>', 'how many runs', 1, 100).default(1), ...inputs, tenant, model],
      examples: ['train research -n 2 --input topic=tides'],
      load: () => import('./commands/train.js'),
    },
  ]),
  ...grouped('Develop:', [
    {
      usage: 'check',
      summary: 'Verify the project without running it.',
      options: [assign],
      examples: ['check --project examples/quote'],
      load: () => import('./commands/check.js'),
    },
    {
      usage: 'plot [name]',
      summary: 'Draw a flow or a crew.',
      options: [
        option('--format <format>', 'default: by the ending of --out, else mermaid').choices([
          'mermaid',
          'svg',
          'html',
        ]),
        option('--out <file>', 'write to this file instead of stdout'),
        option('--run <id>', "highlight this run's trail"),
        assign,
      ],
      examples: ['plot quote --out quote.html --run quote-42'],
      load: () => import('./commands/plot.js'),
    },
    {
      usage: 'test [name]',
      summary: 'Run a crew several times, and have a model score it.',
      detail: 'These are real runs: models are paid and tools have their effects.',
      options: [
        whole('-n, --iterations <count>', 'how many runs', 1, 100).default(3),
        option('--judge <model>', 'the model that gives the scores'),
        ...inputs,
        model,
      ],
      examples: ['test research -n 3 --input topic=tides --judge openai/gpt-4.1'],
      load: () => import('./commands/test.js'),
    },
  ]),
];
