import { type CommandEntry, deciding, option, yes } from './entry.js';

export const DECIDE: CommandEntry[] = [
  {
    usage: 'approve <id>',
    summary: 'Show what a run asks approval for, and approve it.',
    options: [...deciding, yes],
    examples: ['approve quote-42'],
    load: () => import('../commands/approve.js'),
  },
  {
    usage: 'reject <id>',
    summary: 'Show what a run asks approval for, and reject it.',
    options: deciding,
    examples: ['reject quote-42 --comment "The total is wrong."'],
    load: () => import('../commands/reject.js'),
  },
  {
    usage: 'answer <id> <answer>',
    summary: 'Answer a request with a label, or with text.',
    detail: 'An unknown outcome takes done, retry or fail.',
    options: [...deciding, option('--data <json|@file>', 'data that goes with the answer')],
    examples: ['answer quote-42 ready --comment "Checked by phone."'],
    load: () => import('../commands/answer.js'),
  },
  {
    usage: 'send <id> <name> [json]',
    summary: 'Give data to a .receive step.',
    options: [option('--message-id <id>', 'sending the same id again changes nothing')],
    examples: [`send chat-7 message '{"text":"Where is my order?"}'`, 'send chat-7 message @message.json'],
    load: () => import('../commands/send.js'),
  },
];
