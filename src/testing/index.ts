// The entry point `evercrew/testing`.

export type { Recording } from '../protocol/recording.js';
export type { CrashOptions } from './crash-points.js';
export type { Score, Scorer, ScorerArguments, Trajectory } from './eval/scorer-types.js';
export { exactMatch, rubric, toolsCalled } from './eval/scorers.js';
export { rehearse, testEnvironment } from './load-on-use.js';
export type { RehearsalReport, RehearseOptions } from './rehearsal/rehearse.js';
export type { ToolReplacement } from './replace-tools.js';
export {
  type Script,
  type ScriptedModel,
  type ScriptedModelOptions,
  type ScriptedReply,
  type ScriptedRequest,
  scriptedModel,
} from './scripted-model.js';
export type { AdvanceOptions, TestClock } from './test-clock.js';
export type { TestEnvironment, TestEnvironmentOptions } from './test-environment.js';
