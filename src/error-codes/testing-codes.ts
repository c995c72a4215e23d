/** The codes of the errors of tests and recordings, and the reasons for which a rehearsal stops. */
export const TESTING_CODES = {
  bad_recording: {
    cause: 'A file is not a recording that this release can read.',
    remedy: 'Make the file again with `evercrew record`, or upgrade Evercrew if a later release wrote it.',
  },
  clock_blocked: {
    cause: 'The test clock could not advance, because the runs were still at work when its timeout ended.',
    remedy: 'Give `advance()` a longer `timeout`, or `waitForCalls: false` to let time pass during a call.',
  },
  crash_not_reached: {
    cause: 'The test environment was closed before the call at which a crash was planned.',
    remedy: 'Check that the run makes that call, and await the crash before you close the environment.',
  },
  endless: {
    cause: 'A rehearsal stopped because the run kept setting timers long after the recorded run had ended.',
    remedy: 'Look for a loop in the flow that no longer ends.',
  },
  new_effect: {
    cause: 'A rehearsal stopped at an effect, or at the approval of one, that the recording does not have.',
    remedy: 'Check that the change is meant to cause this effect. If it is, record a new run.',
  },
  new_model_call: {
    cause: 'An offline rehearsal stopped at a model request that differs from the recorded ones.',
    remedy: 'Rehearse without `--offline` to pay for the changed requests, or record a new run.',
  },
  new_read: {
    cause: 'A rehearsal stopped at a read that the recording does not have.',
    remedy: 'Give `--allow-reads` to make the read for real, or record a new run.',
  },
  new_request: {
    cause:
      'A rehearsal stopped at a request that nobody was asked in the recording, or a recorded decision or message no longer fits.',
    remedy: 'Check that the change is meant to ask this. If it is, record a new run.',
  },
  no_progress: {
    cause:
      'A rehearsal stopped because the run waits for something that the recording does not have, such as a message.',
    remedy: 'Record a run that gets past this point.',
  },
  not_isolated: {
    cause: 'A Python project cannot be rehearsed or evaluated, because its code can have effects outside its tools.',
    remedy: 'Try the change with real runs against test accounts instead.',
  },
  not_recordable: {
    cause: 'The run is a fork, an undo or a part of another run, no worker has begun it, or its data has been removed.',
    remedy: 'Record the run that the message names, or a more recent one.',
  },
  unknown_field: {
    cause: 'A field that should be redacted does not occur in the run. Nothing was recorded.',
    remedy: 'Check the spelling of the field.',
  },
};
