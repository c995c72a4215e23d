/** The codes of mistakes in a project's definitions, files and settings. */
export const PROJECT_CODES = {
  bad_config: {
    cause: '`EVERCREW_PYTHON_PROCESSES` is not a whole number above 0.',
    remedy: 'Correct the variable on the worker, or unset it.',
  },
  bad_definition: {
    cause:
      'A project, flow, crew, task, agent or tool, or an options object, has one or more mistakes. The error is a `DefinitionError`, whose `problems` has one sentence for each.',
    remedy: 'Correct each listed problem. `evercrew check` verifies a project without running it.',
  },
  bad_duration: {
    cause: 'A value that should be a duration is not one.',
    remedy: 'Write a number with a unit, such as `30s`, `15m` or `7d`.',
  },
  bad_encryption_key: {
    cause: 'An encryption key is not 64 hexadecimal digits, or `encryptionKeys` is not a list.',
    remedy: 'Check `EVERCREW_ENCRYPTION_KEYS` or `encryptionKeys`. `evercrew keys encryption` makes a valid key.',
  },
  bad_key: {
    cause:
      "A tool's `key` function did not return text of 1 to 1,000 characters, an approver's key is not an Ed25519 private key in PEM form without a passphrase, or the HTTP server's token file holds too short a token.",
    remedy:
      'The message says which key is meant. Correct the function, make a key with `evercrew keys approver`, or delete the token file so that a new one is made.',
  },
  env_file_invalid: {
    cause: 'A line of the `.env` file cannot be read.',
    remedy: 'Correct the line that the message names.',
  },
  file_is_folder: {
    cause: 'A path that should name a file names a folder.',
    remedy: 'Name a file in that folder.',
  },
  file_not_found: {
    cause: 'There is no file at the given path, or a folder that should hold recordings has none.',
    remedy: "Check the path. For a file tool, it is relative to the tool's `root`.",
  },
  file_not_text: {
    cause: 'A file that should be text is binary or damaged.',
    remedy: 'Save the file as plain UTF-8 text.',
  },
  file_too_large: {
    cause:
      'A text file is over the size limit that the message states, or a file tool was asked to read or write more than it allows.',
    remedy: 'Use a smaller file, or split it.',
  },
  file_unreadable: {
    cause: 'The operating system refused to read a file, or the path names a device or a pipe.',
    remedy: 'Name an ordinary file that this user may read.',
  },
  home_unusable: {
    cause:
      'The folder in which Evercrew keeps its state cannot be created or written, or the file of task assignments in it is damaged.',
    remedy:
      'Set `EVERCREW_HOME` to a writable folder. If the message names a damaged file, delete it and give `--assign` again.',
  },
  lock_failed: {
    cause: 'A lock file could not be taken, because its folder is read-only or does not support locks.',
    remedy: 'Keep the folder that the message names writable and on a local disk.',
  },
  no_project: {
    cause: 'No project was found at the given place, or the config file has no project as its default export.',
    remedy:
      "Go to the project's folder or give `--project`. The config file must end with `export default project({ ... })`. `evercrew init` makes a new project.",
  },
  package_unavailable: {
    cause:
      'A bundled program needs the embedded server, a worker in its own process or a direct read of the store, and cannot load the installed `evercrew` package.',
    remedy:
      'Install the package where the program runs, or set `TEMPORAL_ADDRESS` to use a server and workers elsewhere.',
  },
  project_load_failed: {
    cause:
      "The project's code threw an error or has a syntax error, or under `evercrew dev` it did not finish loading in time.",
    remedy:
      'Correct the file that the message names. If loading never ends, look for a loop or an `await` that never finishes.',
  },
  proxy_invalid: {
    cause: '`https_proxy` or `http_proxy` is not an `http://` or `https://` address.',
    remedy: 'Set the variable to an address such as `http://proxy.example.com:3128`, or unset it.',
  },
};
