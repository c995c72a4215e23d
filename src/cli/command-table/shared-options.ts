// The options that several commands share, and factories for options that need a parser.
import { createOption, InvalidArgumentError, type Option } from 'commander';
import { WAIT_KINDS } from '../../protocol/run-types.js';

export const createRepeatableOption = (flags: string, description: string): Option =>
  createOption(flags, `${description}; repeatable`).argParser((value, earlier: string[] | undefined) => [
    ...(earlier ?? []),
    value,
  ]);

export const createIntegerOption = (
  flags: string,
  description: string,
  min: number,
  max = Number.MAX_SAFE_INTEGER,
): Option =>
  createOption(flags, description).argParser((text) => {
    if (/^\d+$/.test(text) && Number(text) >= min && Number(text) <= max) return Number(text);
    const range = max === Number.MAX_SAFE_INTEGER ? `of ${min} or more` : `from ${min} to ${max}`;
    throw new InvalidArgumentError(`Expected a whole number ${range}.`);
  });

export const modelOption = createOption('--model <model>', "override every agent's model");
export const tenantOption = createOption('--tenant <tenant>', 'the tenant to which the run belongs');
export const assignOption = createRepeatableOption(
  '--assign <task=agent>',
  'in a CrewAI project, choose the agent of a task',
);
export const inputOptions = [
  assignOption,
  createRepeatableOption('--input <name=value>', 'set one input'),
  createOption('--inputs <json|@file>', 'all inputs, as a JSON object'),
];
export const cursorOption = createOption(
  '--cursor <cursor>',
  'show the next page, from the cursor that the last page gave',
);
export const fileOption = createRepeatableOption('--file <name=path>', 'upload a file, and give it under this name');
export const startOptions = [
  createOption('--id <id>', 'the id of the run; the same id again joins that run'),
  modelOption,
  createOption('--stream', 'show replies as models write them'),
  createOption('--detach', 'start the run, and exit without following it'),
];
export const runFilterOptions = [
  createOption('--name <name>', 'only runs of this flow, crew or agent'),
  createOption('--tenant <tenant>', "only this tenant's runs"),
  createOption('--waiting <kind>', 'only runs with this kind of wait').choices(WAIT_KINDS),
  createOption('--stage <name>', 'only runs at this step or task'),
];
export const yesOption = createOption('-y, --yes', 'do not ask for confirmation in a terminal');
export const decisionOptions = [
  createOption('--request <id>', 'the request to decide, when several are pending'),
  createOption('--digest <digest>', 'refuse unless the request has this digest'),
  createOption('--comment <text>', 'a comment to record with the decision'),
  createOption('--by <name>', "who decides, recorded as unverified; a signed decision bears its key's name instead"),
  createOption('--key <file>', 'sign with this private key (default: EVERCREW_APPROVER_KEY)'),
  createOption('--signature <signature>', 'a signature that was made elsewhere').conflicts('key'),
];
export const forkOptions = [
  ...startOptions,
  createOption('--dry-run', 'show which effects would happen again, and start nothing'),
  yesOption,
];
