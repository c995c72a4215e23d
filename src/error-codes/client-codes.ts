/** The codes of calls that start, read and steer runs. */
export const CLIENT_CODES = {
  bad_cursor: {
    cause: 'A cursor was not issued by the list or stream to which it was given.',
    remedy: 'Pass the `next` of the page before, or the cursor of the last part, unchanged.',
  },
  bad_decision: {
    cause:
      "The decision does not fit the request: it is empty or not one of the request's options, it edits arguments that are not editable, or it matches several requests.",
    remedy: "Read the request's `options`, and give one of them together with the request's id.",
  },
  bad_file: {
    cause:
      "An input file is missing, hidden, outside the project's folder, over its size limit or not of the expected type, or it could not be downloaded.",
    remedy: 'Give a file that meets the condition in the message.',
  },
  bad_fork: {
    cause:
      'The run cannot be forked or replayed from that point. For example, it never reached the step, the step or task no longer exists, or the run is a batch or an undo.',
    remedy: 'Choose one of the steps or tasks that the message lists, or start a new run.',
  },
  bad_id: {
    cause: "An id or a tenant's name is empty, too long or contains control characters.",
    remedy: 'Use plain text within the length that the message states.',
  },
  bad_input: {
    cause:
      "The input does not fit the flow's schema, lacks a value for one of a crew's placeholders, or has the wrong shape for a batch or a chat.",
    remedy: 'Correct the fields that the message names, and start the run again.',
  },
  bad_schedule: {
    cause:
      'A schedule has both or neither of `cron` and `every`, has a `timezone` without `cron`, has an interval that is not whole seconds, or was refused by Temporal.',
    remedy: 'Give either a valid cron expression or an interval such as `15m`.',
  },
  bad_undo: {
    cause: 'The run that should be undone is itself an undo.',
    remedy: 'Undo the original run, which the message names.',
  },
  client_closed: {
    cause: 'A client or a test environment was used after it had been closed, or was closed while a call was waiting.',
    remedy: 'Connect again. Closing a client does not affect its runs.',
  },
  decision_ignored: {
    cause: "The run received the decision and did not accept it. The message gives the run's reason.",
    remedy:
      "Read the run's pending requests again, and decide one that is still open, with a signature if it needs one.",
  },
  digest_mismatch: {
    cause: 'The digest does not match the request, so the decision would be about something other than what was shown.',
    remedy: 'Read the request again while a worker runs, and pass it or its digest unchanged.',
  },
  id_in_use: {
    cause: 'The id already belongs to a run with another name, input or tenant.',
    remedy: 'Choose another id, or repeat the first call exactly to join its run.',
  },
  message_ignored: {
    cause:
      'The run received the message and refused it, or the chat ended before it took the message. The error gives the reason.',
    remedy: 'Correct the data so that it fits the `.receive` step, or start a new chat if this one has ended.',
  },
  no_worker: {
    cause: "A read or an upgrade needs a worker, and none answered on the run's task queue.",
    remedy: "Start one with `evercrew worker`. For a read, you can instead set `EVERCREW_STORE` to the workers' store.",
  },
  not_json: {
    cause:
      'A value that must be stored, such as an input, a state field or a result, is circular, too deeply nested or of a type that JSON cannot hold.',
    remedy: 'Convert the value at the path in the message to plain JSON data.',
  },
  read_failed: {
    cause: 'A read through a worker failed, or the data kept changing while it was being read.',
    remedy: 'Try again, or set `EVERCREW_STORE` so that the client reads the store directly.',
  },
  run_closed: {
    cause:
      'The run has already ended, so it takes no decision, message, upgrade or cancellation and will make no more requests.',
    remedy: 'Read its result. To go on from where it stopped, fork it.',
  },
  run_forked: {
    cause: 'A fork builds on the effects of the run that should be undone.',
    remedy: 'Undo the fork first.',
  },
  run_open: {
    cause:
      'The run is still open, and only a run that has ended can be undone. A run cannot be recorded while it is at work either.',
    remedy: 'Wait for the run. To stop it and undo its effects, use `evercrew cancel ID --undo`.',
  },
  run_removed: {
    cause: "The store no longer has the run's receipts, so it does not know which effects to undo.",
    remedy: 'Reverse the effects by hand, or restore the store from a backup.',
  },
  tenant_has_open_runs: {
    cause: 'The tenant that should be forgotten still has open runs. Nothing was removed.',
    remedy: 'Cancel those runs or let them end, and try again.',
  },
  too_large: {
    cause:
      'An input, a message, a file, a request body, a recording or some other value is over the limit that the message states.',
    remedy: 'Send less. Upload large content as a file, and pass its reference instead.',
  },
  unknown_file: {
    cause: "A file reference does not match an upload of the run's tenant, or its name, type or size was changed.",
    remedy: 'Upload the file with the same tenant as the run, and pass the reference on unchanged.',
  },
  unknown_message: {
    cause: 'The run has no `.receive` step with that name.',
    remedy: 'Use one of the names that the message lists.',
  },
  unknown_name: {
    cause:
      'The project has no flow, crew or agent with that name. A run that has already started fails this way when no worker has known the name for 10 seconds.',
    remedy:
      'Use one of the names that the message lists, and check that the workers on this task queue run the right project.',
  },
  unknown_run: {
    cause:
      'There is no run with that id on this server, or the caller may not see it, or the id belongs to a part of another run.',
    remedy: 'Check the id with `evercrew list`, and check that you use the right project folder, server and namespace.',
  },
  unknown_schedule: {
    cause: 'There is no schedule with that id on this task queue.',
    remedy: 'Check the id with `evercrew schedules`.',
  },
  unknown_thread: {
    cause: 'The run has no conversation thread with that name.',
    remedy: "Use the `thread` of one of the flow's `.agent` steps.",
  },
  upgrade_failed: {
    cause: 'The run could not be asked to move to the deployed plan.',
    remedy: "Check that every worker runs the new deploy, look at the run's status, and try again.",
  },
};
