import { loadCrew } from 'evercrew';
import { expect, it, vi } from 'vitest';
import { AGENTS, createProjectFolder, TASKS } from './project-folder.js';

function load(main: string | Uint8Array) {
  const folder = createProjectFolder({ 'config/agents.yaml': AGENTS, 'config/tasks.yaml': TASKS, 'main.py': main });
  const { defaults, warnings } = loadCrew(folder, { onWarning: () => {} });
  return { defaults, warnings };
}
const inRun = (...lines: string[]) => `def run():\n${lines.map((line) => `    ${line}\n`).join('')}`;
const KICKOFF = 'Harbour().crew().kickoff(inputs=inputs)';

it.each([
  `import os\nPORT = "Sète"\n${inRun('"Runs."', 'inputs = {"port": PORT}', 'try:', `    print(${KICKOFF}.raw)`, 'except Exception:', '    raise')}def train():\n    Harbour().crew().kickoff(inputs={"port": "Other"})\n`,
  'if __name__ == "__main__":\r\n    result = Harbour().crew().kickoff({"port": "Sète"})\r\n    print(result)\r\n',
])('takes the literal inputs of the one kickoff as defaults, with no warning: %#', (main) => {
  expect(load(main)).toEqual({ defaults: { port: 'Sète' }, warnings: [] });
});

it('gives no default to an input that is computed or comes from the environment', () => {
  vi.stubEnv('HARBOUR_TOKEN', 'secret');
  const inputs = 'inputs = {"port": "Sète", "year": str(now().year), "token": os.getenv("HARBOUR_TOKEN")}';
  expect(load(inRun(inputs, KICKOFF))).toEqual({
    defaults: { port: 'Sète' },
    warnings: [expect.stringMatching(/^main\.py:3: .*computed.*"year", "token"/)],
  });
  vi.unstubAllEnvs();
});

it.each([
  ['a loop', ['for _ in range(3):', `    ${KICKOFF}`], 3, {}],
  ['two kickoffs', [KICKOFF, KICKOFF], 3, {}],
  ['a comprehension', [`results = [${KICKOFF} for _ in range(3)]`], 3, {}],
  ['kickoff_for_each', ['Harbour().crew().kickoff_for_each(inputs=[inputs])'], 3, {}],
  ['work on the result', [`result = ${KICKOFF}`, 'send_mail(result)'], 4, { port: 'Sète' }],
])('warns of %s', (_name, lines, line, defaults) => {
  expect(load(inRun('inputs = {"port": "Sète"}', ...lines))).toEqual({
    defaults,
    warnings: [expect.stringContaining(`main.py:${line}: main.py is not run`)],
  });
});

it('reads no inputs that the function changes before the kickoff', () => {
  const { defaults, warnings } = load(inRun('inputs = {"port": "Sète"}', 'inputs["port"] = input()', KICKOFF));
  expect([defaults, warnings.at(-1)]).toEqual([{}, expect.stringContaining('the inputs of this kickoff are computed')]);
});

it.each(['', 'def run(:\n', Buffer.alloc(2_000_000, 'x')])(
  'loads the crew whatever state main.py is in: %#',
  (main) => {
    expect(load(main).defaults).toEqual({});
  },
);
