/** The codes of the failures of runs, flows and steps. */
export const FLOW_CODES = {
  attempts_exhausted: {
    cause: 'A step was triggered again after it had used all its attempts, and it has no `onExhausted` label.',
    remedy: 'Give the step an `onExhausted` label, or allow it more attempts.',
  },
  bad_call: {
    cause:
      "A step's function called something that is not in its `uses`, or made a call after the step had ended. In an `agent.corrected` event, it means that the model made a tool call that cannot be run.",
    remedy:
      'Add the target to `uses`, and await every call before the function returns. An agent is corrected automatically.',
  },
  bad_label: {
    cause: 'A router returned a value that is not one of its labels.',
    remedy: "Return one of the labels that the message lists, or add the value to the router's labels.",
  },
  bad_result: {
    cause:
      "One of your functions, such as a guardrail, a hook, a gate's `detect` or a step's `each` or `prompt`, returned a value of the wrong shape.",
    remedy: 'Return what the message asks for.',
  },
  bad_state: {
    cause:
      "After a step or a merge, the flow's state does not fit its schema, or a function that may only read the state changed it.",
    remedy: 'Correct the write to the field that the message names, or change the schema.',
  },
  budget_exceeded: {
    cause: 'A budget of time, model calls, tokens or cost is spent, or the tenant has reached its cost limit.',
    remedy:
      "Raise the budget, or route the flow elsewhere with the budget's `onExceeded`. A catch-all `onError` does not take the flow's own budget.",
  },
  cancelled: {
    cause: 'The run was cancelled.',
    remedy: 'No action is needed. To go on from where the run stopped, fork it.',
  },
  child_stopped: {
    cause: 'A child workflow of the run was stopped from outside, for example by terminating it in Temporal.',
    remedy:
      "Check the run's receipts for an effect that was in flight, and fork the run to go on. In future, cancel the run and not its children.",
  },
  crash_loop: {
    cause: "A call was cut off by a worker's crash 25 times in a row, so the call itself may be what stops the worker.",
    remedy: 'Look for code in that call that exits the process or exhausts its memory. Correct it, and fork the run.',
  },
  error: {
    cause: 'Your code threw a value that has no code, name or error class of its own.',
    remedy: 'Read the message and the stack trace. To route by a specific code, throw an error that has a `code`.',
  },
  internal: {
    cause:
      "Evercrew met a state that should not occur, or an error that it did not expect. Over HTTP, the details are only in the server's log.",
    remedy:
      'Check that the store is intact and is the one that the run began with. Otherwise, report the message or the log line as a bug.',
  },
  join_incomplete: {
    cause: 'The flow ran out of work while a step with an `and` trigger still waited for some of its branches.',
    remedy: 'Make sure that every branch of the `and` can run, or use `or` for a branch that a router may skip.',
  },
  join_timeout: {
    cause:
      'A step waited longer than its `joinTimeout` for the remaining branches of its `and` trigger, and has no `onJoinTimeout` label.',
    remedy: 'Raise `joinTimeout`, or give the step an `onJoinTimeout` label.',
  },
  no_effect: {
    cause: 'Your code threw a `NoEffectError` without a code of its own, which says that the effect did not happen.',
    remedy: 'Remove the cause in the message. The call is safe to repeat, and `retry` does so.',
  },
  non_retryable: {
    cause: 'Your code threw a `NonRetryableError` without a code of its own.',
    remedy: 'Remove the cause in the message, or give the error a `code` and route it with `onError`.',
  },
  plan_changed: {
    cause: 'A flow was about to restart, and in the deployed project its name no longer belongs to a flow.',
    remedy: 'Deploy the flow under that name again and fork the run, or start a new run.',
  },
  refused: {
    cause: 'A hook returned `{ refuse }`. The message names the hook and gives its reason.',
    remedy: 'Change what the hook objected to, or handle the refusal with `onError`.',
  },
  repeated_error: {
    cause: 'A step failed with the same code and message `maxRepeatedErrors` times in a row.',
    remedy:
      'Remove the cause in the message, or route it with `onRepeatedError`. A catch-all `onError` does not take this code.',
  },
  run_too_large: {
    cause:
      "The run's history is full and it cannot continue as new, because it has over 1.9 MB of work in progress or is in the middle of a clean-up or an undo.",
    remedy: 'Lower the concurrency of the run, or split the work over several runs.',
  },
  state_conflict: {
    cause:
      'Two concurrent steps wrote the same state field and their writes could not be merged, or two steps spoke in one thread at once.',
    remedy:
      'Give each step its own field, declare a `merge` for the field, or run the steps one after the other. A catch-all `onError` does not take this code.',
  },
  state_migrated: {
    cause: 'A fork or a reset needed the writes that a step made before the state was migrated to a new version.',
    remedy: 'Fork from an earlier step, so that the step runs again on the migrated state.',
  },
  step_diverged: {
    cause:
      "A step's function ran again after a crash or a wait, and did not repeat an earlier call with the same input. No new call was made.",
    remedy:
      'Get the time, random values and outside data from a tool or an earlier step, so that the function makes the same calls each time.',
  },
  tenant_limit: {
    cause:
      "The tenant has reached its cost limit. The failure's code is `budget_exceeded`, and `onError` also matches it under this name.",
    remedy: "Raise the tenant's limit, or wait for the next period.",
  },
  terminated: {
    cause: 'The run was terminated in Temporal, so it had no chance to clean up.',
    remedy: 'Check its receipts for an effect that was in flight. In future, use `evercrew cancel`.',
  },
  timed_out: {
    cause: 'The run outlived the Temporal workflow timeout with which it was started.',
    remedy: 'Start runs with a longer workflow timeout or none, and limit them with a time budget instead.',
  },
  timeout: {
    cause:
      'A step, a tool or another of your functions took longer than its timeout, or an MCP server did not answer within its `connectTimeout`.',
    remedy: 'Find out what was slow, and raise the timeout if the work needs longer.',
  },
  too_many_calls: {
    cause: 'One step or one Python program made more than 10,000 calls.',
    remedy: 'Split the work over several steps or runs, or use `each`.',
  },
  workflow_failed: {
    cause: "The run's workflow failed in Temporal without a code from Evercrew.",
    remedy: "Read the message, and open the workflow's history in Temporal's Web UI.",
  },
};
