// What the suite's project, its operator and its audit all know about an order.

/** The amount that the agent and the actions propose for every call. The operator may edit it. */
export const PROPOSED_AMOUNT = 900;

/** The tools that have an `undo`. `notify` has none. */
export const UNDOABLE_TOOLS = ['reserve', 'charge', 'ship'];

/** An undo has this name in receipts, in requests and at the service. */
export const UNDO_SUFFIX = '.undo';

export const isUndo = (tool: string): boolean => tool.endsWith(UNDO_SUFFIX);

export const isHeavy = (order: string): boolean => /[13579]$/.test(order);

/** Orders take these in turn, so that a short trial has each of them too. */
const UNDO_TRIGGERS = ['end', 'failure', 'request', undefined, undefined] as const;

/**
 * What undoes an order: an `end` step or a failure once it has shipped, or the operator's request after its run has
 * ended. A cancel may undo any order.
 */
export const getUndoTrigger = (order: string): (typeof UNDO_TRIGGERS)[number] =>
  UNDO_TRIGGERS[Number(order.split('-').at(-1)) % UNDO_TRIGGERS.length];
