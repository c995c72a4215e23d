// Runs a crew: its kickoff hooks, its planner, its tasks in order, and then the hooks that see its result.
// When a task fails, the async tasks beside it are halted, and the crew fails once their calls have finished.

import type { CrewCheckpoint, CrewPlan, TaskPlan, TaskRecord } from '../../protocol/crew-plan.js';
import { type Failure, FailureError } from '../../protocol/failure.js';
import type { StoredValue } from '../../protocol/stored-value.js';
import { consultAgent } from '../agent/conversation.js';
import { createTeam } from '../agent/conversation-state.js';
import { resolveTimeBudget } from '../run/budget.js';
import { callOperation } from '../run/call-operation.js';
import { awaitAllSettled, Halted, HaltFlag } from '../run/halt.js';
import { withErrorHold } from '../run/hold-errors.js';
import type { LoadedRun } from '../run/load-run.js';
import type { Scope } from '../run/scope.js';
import { withTimeLimit } from '../run/timers.js';
import type { WorkResult } from '../run/work-result.js';
import { createCallbackOptions } from './callback-calls.js';
import { runTask, type TaskAssignment } from './run-task.js';

export async function runCrew(topScope: Scope, loaded: LoadedRun, plan: CrewPlan): Promise<WorkResult> {
  // A fork takes over the failed run's keys, and with them the receipts of the task that the run stopped in.
  const scope = topScope.with({ key: loaded.replay?.key ?? topScope.key });
  const crew = plan.name;
  const { limitMs, failure } = resolveTimeBudget(scope, plan.budget);
  scope.emit('crew.started', { crew });
  try {
    const output = await withTimeLimit(scope, limitMs, failure, () => runCrewPhases(scope, loaded, plan));
    scope.emit('crew.finished', { crew });
    return { output, crew: true };
  } catch (error) {
    if (error instanceof FailureError)
      scope.emit('crew.failed', { crew, code: error.failure.code, message: error.failure.message });
    throw error;
  }
}

async function runCrewPhases(scope: Scope, { input, replay }: LoadedRun, plan: CrewPlan): Promise<StoredValue> {
  const crew = plan.name;
  const inputs = await scope.remember('kickoff', (inner) =>
    callOperation(inner, 'kickoff', { crew, input }, { name: `${crew}.kickoff` }),
  );
  const plannerTeam = createTeam(scope.within('planning'));
  const plannerNotes = plan.planning
    ? await consultAgent(scope, 'planner', { as: 'planner', crew }, { inputs }, plannerTeam)
    : undefined;
  const tasks = await new TaskSequence(scope, plan, { inputs, plannerNotes, reusable: replay?.tasks ?? [] }).run();
  const request = { crew, tasks, planner: plannerTeam.spent.agents };
  return callOperation(scope.within('close'), 'closeCrew', request, { name: `${crew}.done` });
}

interface TaskInputs {
  inputs: StoredValue;
  plannerNotes: StoredValue | undefined;
  /** In a fork: the outputs of the earlier run's tasks that are kept instead of being made again. */
  reusable: TaskRecord[];
}

/** Runs a crew's tasks. Async tasks run in parallel, and any other task first waits for all tasks before it. */
class TaskSequence {
  /** The finished tasks and the first failure. This is a note, so its field names are a stored format. */
  readonly #progress: { tasks: TaskRecord[]; failure?: Failure };
  readonly #halt: HaltFlag;
  readonly #started = new Map<string, Promise<TaskRecord>>();
  readonly #runningNames = new Set<string>();

  constructor(
    private readonly scope: Scope,
    private readonly plan: CrewPlan,
    private readonly taskInputs: TaskInputs,
  ) {
    this.#progress = scope.note('tasks', () => ({ tasks: [] }));
    this.#halt = new HaltFlag(scope.location.halt);
  }

  async run(): Promise<TaskRecord[]> {
    this.#saveCheckpoint();
    this.scope.workflow.progressView.stage = () => [...this.#runningNames];
    if (this.#progress.failure) this.#halt.raise();
    try {
      for (const task of this.plan.tasks) {
        const previous = task.async ? undefined : (await awaitAllSettled([...this.#started.values()])).at(-1);
        const running = this.#runUnlessFinished(task, previous);
        // This prevents an unhandled rejection. The failure is thrown later, where the task is awaited.
        running.catch(() => {});
        this.#started.set(task.name, running);
        if (!task.async) await running;
      }
      return await awaitAllSettled([...this.#started.values()]);
    } catch (error) {
      const { failure } = this.#progress;
      throw failure && error instanceof Halted ? new FailureError(failure) : error;
    }
  }

  /** A task that finished before continue-as-new is not run again. A task that fails halts all the others. */
  async #runUnlessFinished(task: TaskPlan, previous: TaskRecord | undefined): Promise<TaskRecord> {
    const progress = this.#progress;
    const finished = progress.tasks.find(({ name }) => name === task.name);
    if (finished) return finished;
    const scopeName = `task-${task.name}`;
    try {
      const scope = this.scope.within(scopeName, { source: `${this.scope.source}/${task.name}`, halt: this.#halt });
      const run = (taskScope: Scope) => this.#runOrSkip(taskScope, task, previous);
      const record = await (scope.run.info.holdsErrors ? withErrorHold(scope, `Task "${task.name}"`, run) : run(scope));
      this.scope.clearWithin(scopeName);
      progress.tasks.push(record);
      this.#saveCheckpoint();
      return record;
    } catch (error) {
      if (!(error instanceof FailureError)) throw error;
      progress.failure ??= { ...error.failure, message: `Task "${task.name}" failed: ${error.failure.message}` };
      this.#halt.raise();
      throw new Halted();
    }
  }

  async #runOrSkip(scope: Scope, task: TaskPlan, previous: TaskRecord | undefined): Promise<TaskRecord> {
    const contextRecords = await Promise.all(task.context.flatMap((name) => this.#started.get(name) ?? []));
    const reused = this.taskInputs.reusable.find(({ name }) => name === task.name);
    if (reused) {
      scope.emit('task.finished', { task: task.name, agent: reused.agent, reused: true });
      return reused;
    }
    scope.beginUnlessHalted();
    if (task.conditional && previous && !(await this.#checkCondition(scope, task, previous))) {
      scope.emit('task.skipped', { task: task.name });
      return { name: task.name, agent: '', raw: { value: '' }, skipped: true, agents: {} };
    }

    scope.emit('task.started', { task: task.name });
    this.#runningNames.add(task.name);
    scope.run.markStatusChanged();
    try {
      const record = await runTask(scope, this.#createAssignment(scope, task, contextRecords));
      scope.emit('task.finished', { task: task.name, agent: record.agent });
      return record;
    } catch (error) {
      if (error instanceof FailureError)
        scope.emit('task.failed', { task: task.name, code: error.failure.code, message: error.failure.message });
      throw error;
    } finally {
      this.#runningNames.delete(task.name);
    }
  }

  #checkCondition(scope: Scope, task: TaskPlan, previous: TaskRecord): Promise<boolean> {
    const request = { crew: this.plan.name, task: task.name, inputs: this.taskInputs.inputs, previous };
    return scope.remember('condition', (inner) =>
      callOperation(inner, 'condition', request, createCallbackOptions(inner, `${task.name}.condition`)),
    );
  }

  #createAssignment(scope: Scope, task: TaskPlan, contextRecords: TaskRecord[]): TaskAssignment {
    const { inputs, plannerNotes } = this.taskInputs;
    const context = contextRecords.flatMap(({ name, raw, skipped }) => (skipped ? [] : [{ name, text: raw }]));
    const promptInputs = { inputs, context, plan: plannerNotes };
    return { crew: this.plan.name, task, promptInputs, team: createTeam(scope, this.scope) };
  }

  /** Records the finished tasks in the store, so that a fork can start after them. */
  #saveCheckpoint(): void {
    const { workflow: run, key } = this.scope;
    if (run.args.parent) return;
    run.outbox.addRecord('crew', run.info.key, { key, tasks: this.#progress.tasks } satisfies CrewCheckpoint);
  }
}
