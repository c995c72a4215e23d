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
export const tenantOption = createOption('--tenant <tenant>', 'whose run it is');
export const assignOption = createRepeatableOption('--assign <task=agent>', 'in a CrewAI project, the agent of a task');
export const inputOptions = [
  assignOption,
  createRepeatableOption('--input <name=value>', 'one input'),
  createOption('--inputs <json|@file>', 'all inputs, as a JSON object'),
];
export const cursorOption = createOption('--cursor <cursor>', 'go on from the page before');
export const fileOption = createRepeatableOption('--file <name=path>', 'upload a file, and give it under this name');
export const startOptions = [
  createOption('--id <id>', 'the id of the run; the same id again joins that run'),
  modelOption,
  createOption('--stream', 'show replies as models write them'),
  createOption('--detach', 'start the run and return'),
];
export const runFilterOptions = [
  createOption('--name <name>', 'only runs of this flow, crew or agent'),
  createOption('--tenant <tenant>', "only this tenant's runs"),
  createOption('--waiting <kind>', 'only runs that wait for this').choices(WAIT_KINDS),
  createOption('--stage <name>', 'only runs at this step or task'),
];
export const yesOption = createOption('-y, --yes', 'do not ask for confirmation in a terminal');
export const decisionOptions = [
  createOption('--request <id>', 'which request, when several are pending'),
  createOption('--digest <digest>', 'refuse unless the request has this digest'),
  createOption('--comment <text>', 'a comment for the run'),
  createOption('--by <name>', "who decides, recorded as unverified; a signed decision bears its key's name instead"),
  createOption('--key <file>', 'sign with this private key (default: EVERCREW_APPROVER_KEY)'),
  createOption('--signature <signature>', 'a signature that was made elsewhere').conflicts('key'),
];
export const forkOptions = [
  ...startOptions,
  createOption('--dry-run', 'only tell which effects would happen anew'),
  yesOption,
];
