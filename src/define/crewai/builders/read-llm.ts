// Converts CrewAI's ways of naming a model to an Evercrew model and its settings.

import { getOwn, isRecord } from '../../../json/json.js';
import { DEFAULT_MODEL } from '../../../models/default-models.js';
import type { Llm, ModelSettings } from '../../../models/model-types.js';
import type { EnvironmentVariables } from '../../../models/providers.js';
import { createModelWithVariables, findProvider } from '../../../models/resolve-model.js';
import { quoteNames } from '../../../text.js';
import { PythonCode } from '../drafts.js';
import type { Binder } from './bindings.js';
import { getPythonName, type KeyReporter } from './draft-values.js';

const SETTING_BY_KEY: Record<string, keyof ModelSettings> = {
  temperature: 'temperature',
  top_p: 'topP',
  max_tokens: 'maxTokens',
  max_completion_tokens: 'maxTokens',
  stop: 'stop',
  seed: 'seed',
  presence_penalty: 'presencePenalty',
  frequency_penalty: 'frequencyPenalty',
};
const CONNECTION_KEYS = [
  'model',
  'model_name',
  'deployment_name',
  'provider',
  'base_url',
  'api_base',
  'endpoint',
  'api_key',
  'api_version',
];

interface Endpoint {
  url?: string;
  key?: string;
  version?: string;
}

/** Returns the model of an agent that names none, from the environment variables that CrewAI reads. */
export function readDefaultLlm(): Llm {
  const readFirstVariable = (...names: string[]) => names.map((name) => process.env[name]?.trim()).find(Boolean);
  const model = readFirstVariable('MODEL', 'MODEL_NAME', 'OPENAI_MODEL_NAME') ?? DEFAULT_MODEL;
  // Other programs also use `BASE_URL` and `API_BASE`, so a provider's own variable takes precedence.
  const url = readFirstVariable(...(findProvider(model)?.urls ?? []))
    ? undefined
    : readFirstVariable('BASE_URL', 'API_BASE');
  return applyEndpoint(model, { url: url?.startsWith('http') ? url : undefined });
}

/** Reads a model string, a Python `LLM(...)` call, or the equivalent JSON object. */
export function readLlm(binder: Binder, key: string, value: unknown): { llm?: Llm; settings?: ModelSettings } {
  const { reporter } = binder;
  if (value === undefined || value === '') return {};
  const name = typeof value === 'string' ? value.trim() : getPythonName(value);
  const bound = name === undefined ? undefined : binder.find('llms', name);
  if (bound) return { llm: bound };

  const written = value instanceof PythonCode ? /^(LLM|ChatOpenAI)$/.test(value.name) && value.options : value;
  const options = typeof written === 'string' ? { model: written } : isRecord(written) ? written : {};
  const readFirstString = (...keys: string[]) =>
    keys
      .map((option) => options[option])
      .find((optionValue) => typeof optionValue === 'string')
      ?.trim();
  const [id, provider] = [readFirstString('model', 'model_name', 'deployment_name'), readFirstString('provider')];
  if (!id && name !== undefined) return { llm: binder.bind('llms', key, value) };
  if (!id) return reporter.error(key, `"${key}": expected a model string, or an object with "model".`) ?? {};

  const model = provider && !id.startsWith(`${provider}/`) ? `${provider}/${id}` : id;
  if (!findProvider(model)) {
    const remedy = `Use --model, or supply it with loadCrew(folder, { llms: { "${model}": ... } }).`;
    reporter.warn(key, `the provider of "${model}" is not built in, so calls to it will fail. ${remedy}`);
  }
  const settings = readModelSettings(options, key, reporter);
  const endpoint = {
    url: readFirstString('base_url', 'api_base', 'endpoint'),
    key: readFirstString('api_key'),
    version: readFirstString('api_version'),
  };
  return { llm: binder.find('llms', model) ?? applyEndpoint(model, endpoint), settings };
}

/** Picks the settings out of a model's options, and warns about options that are unknown or computed in Python. */
function readModelSettings(options: Record<string, unknown>, key: string, reporter: KeyReporter): ModelSettings {
  const entries = Object.entries(options).filter(([, value]) => value !== null);
  const unsupported = entries.filter(
    ([option, value]) =>
      value instanceof PythonCode || !(CONNECTION_KEYS.includes(option) || getOwn(SETTING_BY_KEY, option)),
  );
  if (unsupported.length > 0)
    reporter.warn(key, `the model's ${quoteNames(unsupported.map(([option]) => option))} does not carry over.`);
  return toModelSettings(Object.fromEntries(entries.filter(([, value]) => !(value instanceof PythonCode))));
}

/** Picks the settings out of the options of CrewAI's `LLM`. */
export function toModelSettings(options: Record<string, unknown>): ModelSettings {
  const settings = Object.entries(options).flatMap(([option, value]) => {
    const setting = getOwn(SETTING_BY_KEY, option);
    return setting ? [[setting, setting === 'stop' ? [value].flat() : value]] : [];
  });
  return Object.fromEntries(settings) as ModelSettings;
}

/** Binds a model to its own URL, API key or API version, which override the provider's environment variables. */
export function applyEndpoint(model: string, { url, key, version }: Endpoint, variables?: EnvironmentVariables): Llm {
  const provider = findProvider(model);
  if (!provider || !(url || key || version || variables)) return model;
  return createModelWithVariables(model, {
    ...variables,
    ...(url && { [provider.urls[0] ?? '']: url }),
    ...(key && { [provider.keys[0] ?? '']: key }),
    ...(version && { AZURE_API_VERSION: version }),
  });
}
