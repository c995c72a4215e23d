// The entry point `evercrew/testing`.

export type { Recording } from '../protocol/recording.js';
export type { CrashOptions } from './crash-points.js';
export type { Score, Scorer, ScorerArguments, Trajectory } from './eval/scorer-types.js';
export { exactMatch, rubric, toolsCalled } from './eval/scorers.js';
export { type RehearsalReport, type RehearseOptions, rehearse } from './rehearsal/rehearse.js';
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
export { type TestEnvironment, type TestEnvironmentOptions, testEnvironment } from './test-environment.js';
