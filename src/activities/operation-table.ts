import { throwFailure } from '../protocol/failure.js';
import { closeStoppedTurn } from './agent/close-stopped-turn.js';
import { withEmptyOperationCheck } from './agent/empty-operations.js';
import { discardConversation, openConversation } from './agent/open-conversation.js';
import { withModelSchemaRecord } from './agent/record-call-schemas.js';
import { adoptToolResult, runTurn } from './agent/run-turn.js';
import { screenAnswer } from './agent/screen-answer.js';
import { recordCancellation } from './cancellation.js';
import { closeCrew, prepareKickoff } from './crew/crew-operations.js';
import { closeTask, evaluateCondition, runGuardrail } from './crew/task-operations.js';
import { collectItems, findItem, saveItem } from './flow/fan-out-items.js';
import { mergeWrites } from './flow/merge-writes.js';
import { migrateState } from './flow/migrate-state.js';
import { runStepFunction } from './flow/run-step-function.js';
import { saveMemories } from './memory/remember.js';
import { holdError } from './requests/error-request.js';
import { createFeedbackRequest } from './requests/feedback-request.js';
import { escalateRequest, openWait, settleWait } from './requests/settle-wait.js';
import { loadPlan } from './run/load-plan.js';
import { planUpgrade } from './run/plan-upgrade.js';
import { reportResult } from './run/report-result.js';
import type { OperationTable } from './run-operation.js';
import { findSegment, runSegment, stopSegment } from './segments/segment-operations.js';
import { joinQueue, leaveQueue } from './tenants/queue-operations.js';
import { callTool } from './tools/call-tool.js';
import { withActionSchemaRecord } from './tools/record-schema.js';
import { planUndo } from './undo/plan-undo.js';
import { undoEffect } from './undo/undo-effect.js';

/**
 * The function behind each operation. Any of them can be delivered again at any point, so each is idempotent or runs
 * under a receipt. The keys are stored in histories and keep their spelling.
 */
export const OPERATIONS: OperationTable = {
  load: loadPlan,
  record: async () => null,
  abort: recordCancellation,
  upgrade: planUpgrade,
  stow: ({ store }, { value }) => store.artifacts.offload(value, 0),
  fetch: async ({ store }, { stored }) => (await store.artifacts.fetch(stored)) ?? null,
  report: reportResult,
  holdError,
  joinQueue,
  leaveQueue,
  planUndo,
  undo: undoEffect,
  segment: (context, request) => runSegment(OPERATIONS, context, request),
  stopSegment,
  findSegment,
  step: withActionSchemaRecord(runStepFunction),
  migrate: migrateState,
  merge: mergeWrites,
  findItem,
  keepItem: saveItem,
  collect: collectItems,
  question: createFeedbackRequest,
  escalate: escalateRequest,
  openWait,
  findSettlement: async ({ store }, { key }) => (await store.records.get('settlement', key)) ?? null,
  settleWait,
  openConversation,
  screen: screenAnswer,
  spoil: discardConversation,
  turn: withEmptyOperationCheck(withModelSchemaRecord(runTurn)),
  tool: callTool,
  adopt: adoptToolResult,
  closeStoppedTurn,
  remember: saveMemories,
  kickoff: prepareKickoff,
  condition: evaluateCondition,
  guardrail: runGuardrail,
  closeTask,
  closeCrew,
  // In the run of a Python program, `runPythonOperation` serves this one.
  answerCall: async () => throwFailure('internal', 'Only a Python callback can make calls from inside a crew.'),
};
