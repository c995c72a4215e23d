import { type KnowledgeOptions, mergeKnowledge } from '../../define/options/knowledge-options.js';
import { type CrewMemoryOptions, type Embedder, mergeMemoryOptions } from '../../define/options/memory-options.js';
import type { AgentRef } from '../../protocol/conversation-types.js';
import type { MemoryEntry } from '../../protocol/memory-entries.js';
import { getPartitions, type MemoryPartitions } from '../../store/memory/partitions.js';
import type { ResolvedAgent } from '../agent/resolve-agent.js';
import type { OperationContext } from '../operation-context.js';
import { isKeptPerRun } from '../worker-overrides.js';

/** An agent's memory and knowledge options, merged from the deployed agent, crew and project. */
export interface MemoryConfig {
  memory?: CrewMemoryOptions;
  knowledge: Required<KnowledgeOptions>;
  embedder?: Embedder;
  partitions: MemoryPartitions;
  /** The provenance fields of every entry that the agent writes in this operation. */
  origin: Pick<MemoryEntry, 'tenant' | 'namespace' | 'agent' | 'run' | 'source' | 'writtenAt'>;
}

/** Planners, judges, scorers and classifiers have no memory, because they assess only what they are given. */
export function resolveMemoryConfig(
  { project, call, store, worker }: OperationContext,
  { agent, crew }: ResolvedAgent,
  agentRef: AgentRef,
): MemoryConfig | undefined {
  if (agentRef.as !== 'task' && agentRef.as !== 'coworker' && agentRef.as !== 'step') return undefined;
  const [owner, source] = agentRef.as === 'step' ? [agentRef.flow, agentRef.step] : [agentRef.crew, agentRef.task];
  const memory = mergeMemoryOptions(crew?.memory, agent.memory);
  const namespace = memory?.namespace ?? owner;
  const { tenant, id } = call.run;
  const embedder = agent.embedder ?? crew?.embedder ?? project.embedder;
  const { overrides } = worker;
  return {
    memory,
    knowledge: mergeKnowledge(crew?.knowledge, agent.knowledge),
    embedder: embedder && overrides?.replaceEmbedder ? overrides.replaceEmbedder(embedder) : embedder,
    partitions: getPartitions(tenant, isKeptPerRun(worker, 'memory') ? `${id}/${namespace}` : namespace, agent.name),
    origin: {
      tenant,
      namespace,
      agent: agent.name,
      run: id,
      source,
      writtenAt: new Date(store.clock.now()).toISOString(),
    },
  };
}
