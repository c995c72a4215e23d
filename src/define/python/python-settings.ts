// Reads `evercrew.yaml`, the optional settings of a project that runs with `--python`.

import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import type { ToolDescription } from '../../protocol/python-calls.js';
import { Diagnostics, describeUnknownName } from '../crewai/diagnostics.js';
import { parseYaml } from '../crewai/readers/parse-yaml.js';
import { SourceReader } from '../crewai/readers/source-reader.js';
import { DefinitionError } from '../definition-error.js';
import { approvalSchemas } from '../options/approval-options.js';
import { checkOptions, is } from '../options/check-options.js';
import type { Duration } from '../options/duration.js';
import type { ToolOptions } from '../tool.js';
import type { BridgeSettings } from './bridge-process.js';

const FILE_NAMES = ['evercrew.yaml', 'evercrew.yml'];

type ToolPolicy = Pick<ToolOptions, 'effect' | 'approval' | 'untrusted' | 'whenTainted' | 'timeout'>;
export type KnownTool = Pick<ToolDescription, 'name' | 'aliases' | 'isRead'>;

export interface PythonProject extends Required<BridgeSettings> {
  name: string;
  crewaiVersion: string;
  /** The tools that the project's sources define or import. */
  knownTools: KnownTool[];
  policies: { names: string[]; policy: ToolPolicy }[];
}

export interface PythonSettings {
  name?: string;
  entry?: string;
  timeout?: Duration;
  budget?: unknown;
  tools?: Record<string, ToolPolicy & { external?: boolean }>;
  /** These are passed to `project()`, which validates them. */
  approvers?: unknown;
  approvalDefaults?: unknown;
  prices?: unknown;
  onUnhandledError?: unknown;
}

const { when: _when, editable: _editable, ...yamlApprovalSchemas } = approvalSchemas;

export function readPythonSettings(folder: string): PythonSettings {
  const path = FILE_NAMES.map((name) => join(folder, name)).find((file) => existsSync(file));
  if (!path) return {};
  const diagnostics = new Diagnostics();
  const source = new SourceReader(folder, diagnostics).read(path);
  const settings = (source && parseYaml(source, diagnostics)?.value) ?? {};
  // Of two equal keys the last wins, which must not drop an approval.
  const problems = [...diagnostics.errors, ...diagnostics.warnings];
  if (problems.length > 0) throw new DefinitionError(problems);
  const passedOn = ['budget', 'approvers', 'approvalDefaults', 'prices', 'onUnhandledError'];
  checkOptions(
    'evercrew.yaml',
    settings,
    {},
    {
      name: is.name,
      entry: is.text,
      timeout: is.duration,
      tools: z.record(z.string(), z.unknown()),
      ...Object.fromEntries(passedOn.map((name) => [name, z.unknown()])),
    },
  );
  for (const [name, policy] of Object.entries((settings as PythonSettings).tools ?? {})) checkPolicy(name, policy);
  return settings;
}

function checkPolicy(name: string, policy: ToolPolicy): void {
  const subject = `evercrew.yaml, tool "${name}"`;
  checkOptions(
    subject,
    policy,
    {},
    {
      effect: z.enum(['read', 'idempotent', 'once']),
      approval: z.unknown(),
      untrusted: is.flag,
      whenTainted: z.enum(['ask', 'allow']),
      timeout: is.duration,
      external: is.flag,
    },
  );
  if (policy.approval !== undefined && typeof policy.approval !== 'boolean')
    checkOptions(`${subject}, approval`, policy.approval, {}, yamlApprovalSchemas);
}

/** A tool is known by its `name`, its class or its function, whatever the case and the punctuation. `tools.py` agrees. */
const normalizeName = (name: string): string => name.toLowerCase().replace(/[^\p{L}\p{N}]/gu, '');
const listNames = ({ name, aliases }: KnownTool): string[] => [name, ...aliases].map(normalizeName);

/** A name that matches no tool is an error, because a misspelt one would leave its tool without an approval. */
export function resolvePolicies({ tools = {} }: PythonSettings, knownTools: KnownTool[]): PythonProject['policies'] {
  return Object.entries(tools).map(([name, { external, ...policy }]) => {
    const matches = knownTools.filter((known) => listNames(known).includes(normalizeName(name)));
    if (matches.length === 0 && !external) {
      const names = knownTools.map((known) => known.name);
      const remedy = 'For a tool that the sources neither define nor import from crewai_tools, add "external: true".';
      throw new DefinitionError([`evercrew.yaml: ${describeUnknownName('tool', name, names)} ${remedy}`]);
    }
    return { names: [normalizeName(name), ...matches.flatMap(listNames)], policy };
  });
}

export function findPolicy({ policies }: Pick<PythonProject, 'policies'>, known: KnownTool): ToolPolicy {
  const matches = policies.filter(({ names }) => listNames(known).some((name) => names.includes(name)));
  return Object.assign({ effect: known.isRead ? 'read' : undefined }, ...matches.map(({ policy }) => policy));
}
