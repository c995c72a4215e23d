// The settings in which the embedded server departs from the defaults of `temporal server start-dev`.
const DYNAMIC_CONFIG = {
  // Together these four cut the cost of an activity to about a fifth.
  'history.transferProcessorMaxPollRPS': 1000,
  'system.enableActivityEagerExecution': true,
  'matching.numTaskqueueReadPartitions': 1,
  'matching.numTaskqueueWritePartitions': 1,
  // A task queue is shared evenly among tenants from its first task with a fairness key on, and its earlier backlog is
  // still delivered. `matching.enableFairness` is avoided, as a CLI on PATH may know it and yet lack that migration.
  'matching.autoEnableV2': true,
  'matching.enableMigration': true,
  // The defaults round every timer and retry delay up to a second.
  'history.timerProcessorMaxTimeShift': '10ms',
  'history.timerProcessorMaxPollRPS': 1000,
  // A change to a run appears in listings at once.
  'history.visibilityProcessorMaxPollRPS': 1000,
  // The retention that `prepareNamespace` raises must take effect before the first run closes.
  'system.namespaceCacheRefreshInterval': '250ms',
  // A local server should make no outbound requests.
  'frontend.enableServerVersionCheck': false,
};

/** The dynamic config makes the server fast. The pragmas make its database survive SIGKILL and power loss. */
export const SERVER_TUNING_ARGUMENTS: readonly string[] = [
  ...Object.entries(DYNAMIC_CONFIG).flatMap(([key, value]) => [
    '--dynamic-config-value',
    `${key}=${JSON.stringify(value)}`,
  ]),
  ...['journal_mode=WAL', 'synchronous=FULL'].flatMap((pragma) => ['--sqlite-pragma', pragma]),
];
