/** The codes of errors that mainly the command line reports. */
export const COMMAND_CODES = {
  bad_format: {
    cause: 'A plot was asked for in an unknown format.',
    remedy: 'Use `mermaid`, `svg` or `html`.',
  },
  bad_package: {
    cause: 'The `package.json` that `evercrew init` should add to is not valid.',
    remedy: 'Correct the file, and run the command again.',
  },
  bad_rows: {
    cause: 'A file of rows is not valid CSV or JSON Lines, or its rows cannot be used as they are.',
    remedy: 'Correct the place that the message names. In CSV, write a quote inside a quoted cell as two quotes.',
  },
  bad_usage: {
    cause: "A command, or a call of the client's `memory`, has a missing, unknown or contradictory argument.",
    remedy: 'Correct the argument that the message names. Add `--help` to a command to see its usage.',
  },
  file_exists: {
    cause:
      'The command would overwrite a file that has other content, or `evercrew init` found a project in the folder.',
    remedy: 'Choose another folder. `evercrew files` replaces files if you add `--force`.',
  },
  file_unwritable: {
    cause: 'The command could not write a file, or the target is not an ordinary file.',
    remedy: 'Choose a path that this user may write.',
  },
  install_failed: {
    cause: '`evercrew init` wrote the project, and `npm install` failed.',
    remedy: "Remove the cause that npm reports, and run `npm install` in the project's folder.",
  },
  interrupted: {
    cause: 'The command was interrupted while it followed a run. The run itself is safe.',
    remedy: 'Follow the run again with `evercrew result ID`, or end it with `evercrew cancel ID`.',
  },
  key_not_written: {
    cause: 'The file for a new key could not be written. An existing key is never replaced.',
    remedy: 'Give another path with `--out`.',
  },
  no_authenticator: {
    cause: 'The HTTP API was to be served beyond loopback without any way to authenticate callers.',
    remedy: 'Give `--api-keys`, or set `http.authenticate` in the project.',
  },
  no_request: {
    cause: 'The run has no pending request, or none that matches.',
    remedy: 'See what the run waits for with `evercrew status ID`.',
  },
  port_taken: {
    cause: 'The HTTP API or the codec server cannot listen on its address and port.',
    remedy: 'Free the port, or choose another.',
  },
  project_exited: {
    cause: "Under `evercrew dev`, the process that runs the project's code ended by itself. No run is lost.",
    remedy: 'Look in the project for a call of `process.exit` or for a crash.',
  },
  restart_needed: {
    cause:
      'Under `evercrew dev`, a variable on which open runs depend has changed, such as `EVERCREW_STORE` or `TEMPORAL_ADDRESS`.',
    remedy: 'Restart `evercrew dev` to use the new value.',
  },
  several_requests: {
    cause: 'The run has several pending requests, and the command does not say which to decide.',
    remedy: 'Choose one with `--request`.',
  },
  signature_needed: {
    cause: 'The request takes only signed decisions, and no key was given.',
    remedy: 'Give `--key FILE`, or set `EVERCREW_APPROVER_KEY`.',
  },
  stalled: {
    cause: 'The command waits for a promise that nothing will ever settle.',
    remedy: 'Check each `await` that runs while the project loads.',
  },
  uncaught_error: {
    cause: 'An error was thrown or a promise was rejected outside any call, and nothing caught it.',
    remedy: 'Handle the error at the place that the message names.',
  },
  unknown_key: {
    cause: 'There is no API key with that id.',
    remedy: 'List the ids with `evercrew keys api --list`.',
  },
  unsafe_path: {
    cause:
      'An output file of the run would be written outside the chosen folder or through a link. Nothing was written.',
    remedy: "Choose an empty folder with `--out`, and check the task's `outputFile`.",
  },
  wrong_run: {
    cause: 'The run whose trail should be plotted belongs to another flow or crew.',
    remedy: 'Plot the flow or crew that the message names.',
  },
};
