/** The codes of problems with the Temporal server and with starting a worker. */
export const SERVER_CODES = {
  connection_settings_invalid: {
    cause:
      'The Temporal connection settings are malformed or contradict each other, as when an API key is set without an address.',
    remedy: 'Correct the `TEMPORAL_*` variable or the option that the message names.',
  },
  health_unavailable: {
    cause: 'The worker cannot listen on the address for health checks.',
    remedy: 'Free the port, or choose another with `--health`.',
  },
  liveness_unavailable: {
    cause: 'The thread that tells other workers that this worker is alive has ended.',
    remedy: 'Remove the cause that the message gives, and restart the worker.',
  },
  logger_unavailable: {
    cause: "A process has only one logger, and another worker or Temporal's runtime has already set a different one.",
    remedy: 'Give the same logger to every worker in the process and to `Runtime.install`.',
  },
  metrics_unavailable: {
    cause: 'The worker cannot serve metrics at the given address.',
    remedy: 'Read the reason in the message. If the port is taken, choose another with `--metrics`.',
  },
  no_server: {
    cause: 'No Temporal server is configured, and none is running for this project.',
    remedy:
      'Set `TEMPORAL_ADDRESS`, or run `evercrew dev`. In code, `connect({ project })` starts a server and a worker.',
  },
  port_busy: {
    cause: 'A port that was chosen for the embedded server or its Web UI is in use or cannot be opened.',
    remedy: 'Choose another port, or 0 for any free one.',
  },
  port_invalid: {
    cause: 'A port is not a whole number from 0 to 65535, or a listening address is malformed.',
    remedy:
      'Give a port such as `9464`. Health checks and metrics also take an IP address and a port, such as `0.0.0.0:9464`.',
  },
  server_already_running: {
    cause: 'An embedded Temporal server is already running on this state folder.',
    remedy: 'Stop that server, or set another `EVERCREW_HOME`.',
  },
  server_busy: {
    cause:
      'The Temporal server is over one of its limits, or another command is stuck starting or stopping the embedded server.',
    remedy: "Try again later or raise the namespace's limit. For the embedded server, end the stuck command.",
  },
  server_denied: {
    cause: 'The Temporal server denied access.',
    remedy: 'Check `TEMPORAL_API_KEY` or the client certificate, and that it may use `TEMPORAL_NAMESPACE`.',
  },
  server_refused: {
    cause: 'The Temporal server refused a request for the reason in the message.',
    remedy: 'Remove that cause. `evercrew doctor` checks the server and the namespace.',
  },
  server_start_failed: {
    cause: 'The embedded Temporal server did not start, or does not respond.',
    remedy: "Read the server's output in the message, or the log file that the message names.",
  },
  server_tls_failed: {
    cause: 'The TLS handshake with the Temporal server failed, or only one of the two sides uses TLS.',
    remedy: 'Set the `TEMPORAL_TLS*` variable that the message names.',
  },
  server_unreachable: {
    cause: 'The Temporal server did not answer.',
    remedy:
      'Check that the server runs and that `TEMPORAL_ADDRESS` is right, or unset the variable to use the embedded server.',
  },
  temporal_cli_not_found: {
    cause:
      'The Temporal CLI, which contains the embedded server, could not be found or installed, or `TEMPORAL_CLI_PATH` is not an executable file.',
    remedy:
      'Put the `temporal` program on `PATH` or in `TEMPORAL_CLI_PATH`, or set `TEMPORAL_ADDRESS` to a server that you already have.',
  },
  unknown_namespace: {
    cause: 'The Temporal server has no namespace with that name.',
    remedy: 'Create the namespace, or correct `TEMPORAL_NAMESPACE`.',
  },
  workflow_bundle_failed: {
    cause: 'A module of workflow interceptors could not be bundled with the workflow code.',
    remedy: "Correct the module that the message names. Workflow code cannot import Node's built-in modules.",
  },
};
