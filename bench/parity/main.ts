import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { type Case, findMismatches, type Side } from './case.js';
import { agentCases } from './cases/agents.js';
import { flowCases } from './cases/flows.js';
import { placeholderCases } from './cases/placeholders.js';
import { taskCases } from './cases/tasks.js';
import { installCrewai, runOnCrewai } from './crewai-side.js';
import { runOnEvercrew } from './evercrew-side.js';
import { startModel } from './model.js';

const SIDES: Side[] = ['crewai', 'evercrew'];

const { values, positionals } = parseArgs({ options: { verbose: { type: 'boolean' } }, allowPositionals: true });
const chosen = ({ name }: Case) => positionals.length === 0 || positionals.some((part) => name.includes(part));
const flows = flowCases.filter(chosen);
const crews = [...taskCases, ...agentCases, ...placeholderCases].filter(chosen);
const cases = [...flows, ...crews];
if (cases.length === 0) throw new Error(`No case has ${positionals.join(' or ')} in its name. See bench/parity/cases.`);

const { python, version } = await installCrewai();
const folder = await mkdtemp(join(tmpdir(), 'evercrew-parity-'));
const model = await startModel(crews);
Object.assign(process.env, model.env);

try {
  console.error(`Running ${cases.length} cases on CrewAI ${version}, then on Evercrew.`);
  const results = {
    crewai: await runOnCrewai(flows, crews, { python, folder: join(folder, 'crewai'), modelEnv: model.env }),
    evercrew: await runOnEvercrew(flows, crews, join(folder, 'evercrew')),
  };

  const totals = { same: 0, different: 0, UNEXPECTED: 0 };
  for (const subject of cases) {
    const observe = (side: Side) => {
      const observed = { ...results[side][subject.name], ...model.observe(side, subject.name) };
      if ('sorted' in subject && Array.isArray(observed.fired)) observed.fired.sort((a, b) => a.localeCompare(b));
      return observed;
    };
    const problems = SIDES.flatMap((side) => findMismatches(subject, side, observe(side)));
    const verdict = problems.length > 0 ? 'UNEXPECTED' : 'same' in subject ? 'same' : 'different';
    totals[verdict] += 1;
    console.log(`${subject.name.padEnd(28)}${verdict}`);
    const details = values.verbose ? SIDES.map((side) => `${side}: ${JSON.stringify(observe(side))}`) : [];
    for (const line of [...problems, ...details]) console.log(`    ${line}`);
  }
  console.log(
    `\n${totals.same} the same, ${totals.different} different as documented, ${totals.UNEXPECTED} unexpected.`,
  );
  process.exitCode = totals.UNEXPECTED > 0 ? 1 : 0;
} finally {
  await model.close();
  await rm(folder, { recursive: true, force: true });
}
