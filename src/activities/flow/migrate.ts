import { isRecord, type JsonObject } from '../../plan/json.js';
import { toJson } from '../../plan/json-value.js';
import { DEFAULT_TIMEOUT_MS } from '../../plan/policy.js';
import { taintOf } from '../../plan/stored.js';
import { type Operation, refuse } from '../bench.js';
import { findFlow } from '../definitions.js';
import { toFailure, withTimeout } from '../user-code.js';
import { fetchState, fitState, stowFields } from './state.js';

/** Brings a run's state to the deployed version. Whatever stands in the way makes the run wait for a deploy that mends it. */
export const migrate: Operation<'migrate'> = async (bench, { flow, state }) => {
  const { definition } = findFlow(bench, flow);
  const { stateVersion = 1, migrations = {} } = definition;
  const subject = `The run has version ${state.version} of the state of "${flow}", and this worker has version ${stateVersion}`;
  if (state.version === stateVersion) return state;
  if (state.version > stateVersion) refuse(`${subject}. It waits for a newer worker.`);

  let values = await fetchState(bench.store, state.fields);
  for (let version = state.version + 1; version <= stateVersion; version++) {
    const migration = migrations[version] ?? refuse(`${subject}. Deploy the flow with migrations[${version}].`);
    try {
      const limit = { timeoutMs: DEFAULT_TIMEOUT_MS, what: 'It' };
      const next = toJson(await withTimeout(bench.signals.interrupted, limit, async () => migration(values)), 'state');
      if (!isRecord(next)) throw new Error('It must return the new state.');
      values = next as JsonObject;
    } catch (error) {
      bench.signals.interrupted.throwIfAborted();
      refuse(`${subject}, but migrations[${version}] failed: ${toFailure(error).message}`);
    }
  }
  const fitted = await fitState(definition, values);
  if (typeof fitted === 'string')
    refuse(`${subject}, but what the migrations return does not fit the schema: ${fitted}.`);
  const fields = await stowFields(bench.store, fitted, Object.keys(fitted), taintOf({ fields: state.fields }));
  return { version: stateVersion, fields, writes: state.writes };
};
