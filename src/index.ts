// The `evercrew` entry point: the builders with which a config file defines a project, and their types.

export { type Agent, type AgentOptions, agent } from './define/agent.js';
export {
  type CallContext,
  type FileAccess,
  NoEffectError,
  NonRetryableError,
  OutcomeUnknownError,
  type Register,
  type RunFacts,
} from './define/call-context.js';
export { crew } from './define/crew.js';
export { type Crew, type CrewOptions } from './define/crew-definition.js';
export { type LoadCrewOptions, type LoadedCrew, loadCrew } from './define/crewai/load-crew.js';
export { DefinitionError } from './define/definition-error.js';
export { file } from './define/file.js';
export type { CallAccess } from './define/flow.js';
export { type AnyFlow, type Flow, flow } from './define/flow.js';
export type { Merge } from './define/flow-definition.js';
export type { Approval, ApprovalOption } from './define/options/approval-options.js';
export type { Budget, FlowBudget } from './define/options/budget-options.js';
export type { Prompts } from './define/options/default-prompts.js';
export { type Duration } from './define/options/duration.js';
export type { Gate } from './define/options/gate-options.js';
export type { Hooks } from './define/options/hook-options.js';
export type { Authenticator, HttpOptions, Identity } from './define/options/http-options.js';
export type { Knowledge, KnowledgeSource } from './define/options/knowledge-options.js';
export type { LlmOption } from './define/options/llm-option.js';
export type { CrewMemoryOptions, Embedder, MemoryOptions } from './define/options/memory-options.js';
export type { TenantLimits } from './define/options/tenant-limits.js';
export type { Webhook } from './define/options/webhook-options.js';
export { type Project, type ProjectOptions, project, type RequestAnnouncement } from './define/project.js';
export type { AsJson } from './define/schema/as-json.js';
export type {
  AgentResult,
  Feedback,
  FlowResult,
  ItemError,
  Retry,
  StepContext,
  StepError,
} from './define/steps/step-options.js';
export { and, or } from './define/steps/triggers.js';
export {
  type Guardrail,
  type GuardrailResult,
  type Task,
  type TaskContext,
  type TaskOptions,
  task,
} from './define/task.js';
export {
  type FullToolOptions,
  type Reconciled,
  type Tool,
  type ToolContext,
  type ToolOptions,
  tool,
} from './define/tool.js';
export { aiSdkTool } from './define/tools/ai-sdk-tools.js';
export { type McpOptions, type McpServer, type McpToolOptions, mcp } from './define/tools/mcp-server.js';
export { EvercrewError } from './errors.js';
export { loadEnvFile } from './io/files/env-file.js';
export { proxyFetch } from './io/network/proxy-fetch.js';
export type { Json, JsonObject } from './json/json.js';
export type { Llm, Message as ModelMessage, ModelSettings, Price } from './models/model-types.js';
export type { FileRef } from './protocol/file-refs.js';
export type { Effect } from './protocol/policies.js';
export type { PendingRequest, Signatures } from './protocol/requests.js';
export type { RunEvent } from './protocol/run-events.js';
export type { CrewResult, TaskOutput } from './protocol/run-types.js';
export type { Usage } from './protocol/usage.js';
export type { Approver } from './security/approvals/signing-policy.js';
export type { Handoff } from './security/injection/detect-injection.js';
export { detectInjection } from './security/injection/detect-injection.js';
