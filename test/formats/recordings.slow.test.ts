// Users rehearse their recordings offline in CI. That fails for all of them if a built-in prompt changes its words.
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { rehearse } from 'evercrew/testing';
import { expect, it } from 'vitest';
import { FORMATS_FOLDER } from './frozen-runs.js';
import { loadScenarioSet } from './scenario.js';

const folder = join(FORMATS_FOLDER, 'recordings-1');

it.each(readdirSync(folder))('%s comes out the same, and calls no model and no tool', async (name) => {
  const { createProject } = await loadScenarioSet(name.split('.')[0]);
  const labels: string[] = [];
  const project = createProject({ signed: true, onCall: async ({ label }) => void labels.push(label) });
  const { stopped, isSame } = await rehearse(project, join(folder, name), { offline: true });
  expect({ stopped, isSame }).toEqual({ isSame: true });
  expect(labels.filter((label) => !/^(step|guardrail|callback) /.test(label))).toEqual([]);
});
