import { createOption } from 'commander';
import { REQUEST_KINDS } from '../../protocol/requests.js';
import type { CommandSpec } from './command-spec.js';
import {
  createIntegerOption,
  createRepeatableOption,
  cursorOption,
  decisionOptions,
  fileOption,
  yesOption,
} from './shared-options.js';

export const DECIDE_COMMANDS: CommandSpec[] = [
  {
    usage: 'inbox',
    summary: 'List the open requests of all runs, with the nearest deadline first.',
    detail: '"evercrew status RUN" shows a request in full, with the commands that decide it.',
    options: [
      createOption('--tenant <tenant>', "only this tenant's requests"),
      createOption('--role <role>', 'only requests that this role may decide'),
      createOption('--kind <kind>', 'only requests of this kind').choices(REQUEST_KINDS),
      createIntegerOption('--limit <count>', 'the most requests to show', 1, 10_000).default(100),
      cursorOption,
    ],
    examples: ['inbox --tenant acme --role finance'],
    load: () => import('../commands/inbox-command.js'),
  },
  {
    usage: 'approve <id>',
    summary: 'Show what a run asks approval for, and approve it.',
    options: [
      ...decisionOptions,
      createRepeatableOption('--set <name=value>', 'change an editable argument'),
      yesOption,
    ],
    examples: ['approve quote-42', 'approve invoice-7 --set amount=850'],
    load: () => import('../commands/approve-command.js'),
  },
  {
    usage: 'reject <id>',
    summary: 'Show what a run asks approval for, and reject it.',
    options: decisionOptions,
    examples: ['reject quote-42 --comment "The total is wrong."'],
    load: () => import('../commands/reject-command.js'),
  },
  {
    usage: 'answer <id> <answer>',
    summary: 'Answer a request with a label, or with text.',
    detail: 'An unknown outcome or a failed undo takes done, retry or fail. A held error takes retry or fail.',
    options: [...decisionOptions, createOption('--data <json|@file>', 'data that goes with the answer')],
    examples: ['answer quote-42 ready --comment "Checked by phone."'],
    load: () => import('../commands/answer-command.js'),
  },
  {
    usage: 'send <id> <name> [json]',
    summary: 'Give data to a .receive step.',
    options: [createOption('--message-id <id>', 'sending the same id again changes nothing'), fileOption],
    examples: [
      `send chat-7 message '{"text":"Where is my order?"}'`,
      'send chat-7 message @message.json',
      'send claim-3 evidence --file photo=kettle.jpg',
    ],
    load: () => import('../commands/send-command.js'),
  },
];
