// Compares one order's edits, undos, result and receipts with the calls that the recording service has in its book.
import { isDeepStrictEqual } from 'node:util';
import type { Receipt, RunResult } from 'evercrew/client';
import { isUndo, PROPOSED_AMOUNT, UNDO_SUFFIX, UNDOABLE_TOOLS } from './orders.js';
import type { EffectCall } from './service.js';

export interface OrderBooks {
  /** The calls of tools and undos, in the order in which they reached the service. */
  calls: EffectCall[];
  /** The amount that the operator approved, by tool. */
  approved: Record<string, number | undefined>;
  /** The ticket with which the service answered, by tool. */
  tickets: Record<string, string | undefined>;
  isUndoDue: boolean;
  wasCancelled: boolean;
  /** The `undo` of the run's result, or of the result of the run that undid it. */
  report: RunResult['undo'];
  receipts: Receipt[];
}

/** By the line of the report. Each returns what is wrong. */
export const BOOK_CHECKS: Record<string, (books: OrderBooks) => string[]> = {
  'calls with other values than approved': findWrongValues,
  'undos lost': findLostUndos,
  'undos without their effect, or unasked': findStrayUndos,
  'undos out of order': checkUndoOrder,
  'results that differ from the book': checkReport,
  'receipts that differ from the book': checkReceipts,
};

const toReversedTool = (undo: string): string => undo.slice(0, -UNDO_SUFFIX.length);

/** A tool's first call is its effect. A later one is either a duplicate, which is counted elsewhere, or has no effect. */
const listFirstCalls = ({ calls }: OrderBooks): EffectCall[] =>
  calls.filter((call) => call === calls.find(({ tool }) => tool === call.tool));

const listEffects = (books: OrderBooks): string[] =>
  listFirstCalls(books).flatMap(({ tool }) => (isUndo(tool) ? [] : tool));

const listUndone = (books: OrderBooks): string[] =>
  listFirstCalls(books).flatMap(({ tool }) => (isUndo(tool) ? toReversedTool(tool) : []));

/** A cancel may cut off a run's newest call. Evercrew then cannot know whether it happened, and must say so. */
const mayBeCutOff = (books: OrderBooks, tool: string): boolean =>
  books.wasCancelled && listEffects(books).at(-1) === tool;

/** The effects that should have been undone, and that the result reports as standing because a cancel cut them off. */
export function listCutOffEffects(books: OrderBooks): string[] {
  return (books.report?.remaining ?? []).flatMap(({ tool, reason }) =>
    (reason === 'unknown' || reason === 'not_reached') && mayBeCutOff(books, tool) ? tool : [],
  );
}

/** An undo must get the arguments with which its effect ran, and that effect's result. */
function findWrongValues({ calls, approved, tickets }: OrderBooks): string[] {
  return calls.flatMap(({ tool, amount, ticket }) => {
    const effect = isUndo(tool) ? toReversedTool(tool) : tool;
    const due = approved[effect] ?? PROPOSED_AMOUNT;
    if (amount !== due) return `${tool} had the amount ${amount}, not ${due}`;
    return isUndo(tool) && ticket !== tickets[effect] ? `${tool} had the ticket ${ticket}, not ${tickets[effect]}` : [];
  });
}

function findLostUndos(books: OrderBooks): string[] {
  const accountedFor = [...listUndone(books), ...listCutOffEffects(books)];
  const due = books.isUndoDue ? listEffects(books).filter((tool) => UNDOABLE_TOOLS.includes(tool)) : [];
  return due.filter((tool) => !accountedFor.includes(tool));
}

function findStrayUndos({ calls, isUndoDue }: OrderBooks): string[] {
  return calls.flatMap(({ tool }, index) => {
    if (!isUndo(tool)) return [];
    if (!isUndoDue) return `${tool} ran although nothing asked for it`;
    const hasEffect = calls.slice(0, index).some((earlier) => earlier.tool === toReversedTool(tool));
    return hasEffect ? [] : `${tool} ran without its effect`;
  });
}

function checkUndoOrder(books: OrderBooks): string[] {
  const [effects, undone] = [listEffects(books), listUndone(books)];
  const actual = undone.filter((tool) => effects.includes(tool));
  const newestFirst = effects.filter((tool) => undone.includes(tool)).reverse();
  return isDeepStrictEqual(actual, newestFirst) ? [] : [actual.join(', ')];
}

function checkReport(books: OrderBooks): string[] {
  const { report, isUndoDue, wasCancelled } = books;
  if (!report) return isUndoDue ? ['it has no undo'] : [];
  if (!isUndoDue) return ['it has an undo although nothing asked for one'];
  const [effects, undone, cutOff] = [listEffects(books), listUndone(books), listCutOffEffects(books)];
  const standing = effects.filter((tool) => !undone.includes(tool)).reverse();
  const booked = { undone, remaining: standing.map((tool) => `${tool}: ${cutOff.includes(tool) ? 'cut' : 'no_undo'}`) };
  const reported = {
    undone: report.undone.map(({ tool }) => tool),
    remaining: report.remaining
      // A call that a cancel cut off may never have reached the service.
      .filter(({ tool, reason }) => effects.includes(tool) || !(wasCancelled && reason === 'unknown'))
      .map(({ tool, reason }) => `${tool}: ${cutOff.includes(tool) ? 'cut' : reason}`),
  };
  return isDeepStrictEqual(reported, booked) ? [] : [`${JSON.stringify(reported)}, not ${JSON.stringify(booked)}`];
}

function checkReceipts(books: OrderBooks): string[] {
  const [calls, undone] = [listFirstCalls(books), listUndone(books)];
  const unbooked = books.receipts
    .filter(({ state }) => state === 'done' || state === 'undone')
    .filter(({ idempotencyKey }) => !calls.some(({ key }) => key === idempotencyKey))
    .map(({ tool, state }) => `${tool} is ${state}, and never reached the service`);

  const differing = calls.flatMap(({ order, tool, key, amount }) => {
    const receipt = books.receipts.find(({ idempotencyKey }) => idempotencyKey === key);
    if (!receipt) return `${tool} has no receipt`;
    const isOpen = (receipt.state === 'unknown' || receipt.state === 'running') && mayBeCutOff(books, tool);
    const booked = {
      tool,
      state: undone.includes(tool) ? 'undone' : isOpen ? receipt.state : 'done',
      args: { order, amount },
      proposedArgs: isUndo(tool) || amount === PROPOSED_AMOUNT ? undefined : { order, amount: PROPOSED_AMOUNT },
      undoes: isUndo(tool) ? calls.find((call) => call.tool === toReversedTool(tool))?.key : undefined,
    };
    return (Object.keys(booked) as (keyof typeof booked)[])
      .filter((field) => !isDeepStrictEqual(receipt[field], booked[field]))
      .map((field) => `${tool} has ${field} ${JSON.stringify(receipt[field])}, not ${JSON.stringify(booked[field])}`);
  });
  return [...unbooked, ...differing];
}
