/** The codes of problems with the store and with encrypted data. */
export const STORE_CODES = {
  artifact_missing: {
    cause: 'A large value that a run refers to is missing from the store, or is damaged.',
    remedy: 'Restore the store from a backup.',
  },
  ciphertext_damaged: {
    cause: 'Encrypted data has been changed or damaged, so it cannot be decrypted.',
    remedy: 'Restore the data from a backup.',
  },
  encryption_key_missing: {
    cause: "The data is encrypted with a key that this process does not have. The message gives the key's id.",
    remedy: 'Add that key to `EVERCREW_ENCRYPTION_KEYS`, and keep old keys there after a rotation.',
  },
  other_store: {
    cause: "The run's data is in one store, and the workers that answered use another.",
    remedy: "Start a worker with the run's `EVERCREW_STORE`, or set that variable for the client.",
  },
  prune_failed: {
    cause: 'Pruning stopped, for example because the Temporal server is too old to tell which runs it still has.',
    remedy: 'Remove the cause in the message, and prune again.',
  },
  store_damaged: {
    cause: 'The store has lost the record of an open request.',
    remedy: 'Restore the store from a backup.',
  },
  store_missing: {
    cause: "The operation needs direct access to the workers' store, and none is configured or exists yet.",
    remedy: "Set `EVERCREW_STORE` to the workers' store. A worker creates the store when it first starts.",
  },
  store_rejected: {
    cause:
      'The database refused a statement or a value, and would refuse it on every retry. The work whose result it refused may have had its effect.',
    remedy:
      "Read the database's reason in the message, and check the run's receipts before you repeat anything. A catch-all `onError` does not take this code.",
  },
  store_sealed: {
    cause: 'The store is encrypted or was written through a codec, and this process cannot decode it.',
    remedy:
      'Give the process the same `EVERCREW_ENCRYPTION_KEYS` or `dataConverter` as the workers that wrote the store.',
  },
  store_too_new: {
    cause: 'A later release of Evercrew has moved the store to a format that this release does not know.',
    remedy: 'Upgrade Evercrew in this process.',
  },
  store_too_old: {
    cause: 'The store has an older format, and only a worker migrates it.',
    remedy: 'Start a worker of this release once.',
  },
  store_unavailable: {
    cause: 'The HTTP server could not use the store for the moment.',
    remedy: "Try again. If the error lasts, check the database and the server's log.",
  },
  store_unusable: {
    cause:
      "The store cannot be opened: `EVERCREW_STORE` is malformed, the file or the database cannot be reached or written, or the database's encoding is not UTF-8.",
    remedy: 'Correct `EVERCREW_STORE` or the database as the message says. `evercrew doctor` checks both.',
  },
};
