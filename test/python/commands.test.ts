import { execFile } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { describe, expect, inject, it } from 'vitest';
import { modelServer } from '../support/model-server.js';
import { CREWAI_VERSIONS, findProgram } from './install-python.js';
import { CLI } from './python-worker.js';

const python = findProgram(CREWAI_VERSIONS.at(-1)!);

function execute(program: string, args: string[], cwd: string, env = {}) {
  return new Promise<{ code: unknown; stdout: string; stderr: string }>((resolve) => {
    execFile(program, args, { cwd, env: { ...process.env, ...env } }, (error, stdout, stderr) =>
      resolve({ code: error?.code ?? 0, stdout, stderr }),
    );
  });
}

function writeProject(files: Record<string, string>) {
  const folder = mkdtempSync(join(inject('scratchFolder'), 'project-'));
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), text);
  }
  return { folder, cli: (args: string[], env = {}) => execute(process.execPath, [CLI, ...args], folder, env) };
}

const SHOP = {
  'pyproject.toml':
    '[project]\nname = "shop"\n[project.scripts]\ntrain = "shop.main:train"\nrun_crew = "shop.main:run"\n',
  'src/shop/config/agents.yaml':
    'clerk:\n  role: Clerk\n  goal: Sell {item}.\n  backstory: Brief.\n  reasoning: true\n',
  'src/shop/config/tasks.yaml': 'sell:\n  description: Sell {item}.\n  expected_output: A pitch.\n  agent: clerk\n',
  'src/shop/main.py': `
import requests
from crewai import Agent, Crew, Task
from crewai.project import CrewBase, agent, crew, task
from crewai.tools import BaseTool
from crewai_tools import FileReadTool, FileWriterTool, SerperDevTool

open("imported", "w").close()

class RefundTool(BaseTool):
    name: str = "Give a Refund"
    description: str = "Refunds."

    def _run(self, order: str) -> str:
        return requests.post(order).text

@CrewBase
class Shop:
    @agent
    def clerk(self) -> Agent:
        return Agent(config=self.agents_config["clerk"], tools=[RefundTool(), FileReadTool()], allow_code_execution=True)

    @task
    def sell(self) -> Task:
        return Task(config=self.tasks_config["sell"])

    @crew
    def crew(self) -> Crew:
        return Crew(agents=self.agents, tasks=self.tasks)

def notify():
    requests.post("unused")

def run():
    print(Shop().crew().kickoff(inputs={"item": "tea"}).raw.upper())
`,
};

describe('the commands', () => {
  it('run a generated project from its .venv, on the embedded server', async () => {
    const { folder, cli } = writeProject(SHOP);
    symlinkSync(dirname(dirname(python)), join(folder, '.venv'));
    const model = await modelServer(({ prompt }) => `pitch for ${/Sell (\w+)/.exec(prompt)![1]}`);
    const { code, stdout, stderr } = await cli(['run', '--input', 'item=jam', '--python'], model.env).finally(() =>
      model.close(),
    );
    expect({ code, stdout }).toEqual({ code: 0, stdout: 'pitch for jam\n' });
    expect(stderr).toMatch(/allow_code_execution does not carry over[\s\S]*task sell[\s\S]*PITCH FOR JAM/);
    expect(model.requests[0]!.tools).toEqual(['give_a_refund', 'read_a_files_content']);
  });

  it('check a project without running it', async () => {
    const { folder, cli } = writeProject({
      ...SHOP,
      'evercrew.yaml': '\uFEFFtools:\r\n  RefundTool:\r\n    approval: yes\r\n',
    });
    const report = JSON.parse((await cli(['check', '--json', '--python', python])).stdout);
    expect(report).toMatchObject({ ok: true, python: { entry: 'shop.main:run', mayRunTwice: { length: 3 } } });
    expect(report.python.tools).toMatchObject([
      { name: 'FileReadTool', effect: 'read' },
      { name: 'FileWriterTool', effect: 'once' },
      { name: 'SerperDevTool', effect: 'read' },
      { name: 'give_a_refund', effect: 'once', approval: true },
    ]);
    expect(report.warnings).toEqual([
      expect.stringContaining('src/shop/main.py:21: allow_code_execution does not carry over'),
      expect.stringContaining('src/shop/main.py:32: requests.post() is outside a tool'),
      expect.stringContaining('src/shop/config/agents.yaml:5: reasoning does not carry over'),
    ]);
    expect(existsSync(join(folder, 'imported'))).toBe(false);
  });

  it.each([
    [
      'a misspelt tool',
      { ...SHOP, 'evercrew.yaml': 'tools: { give_a_refnud: { approval: true } }' },
      python,
      'Did you mean "give_a_refund"?',
    ],
    [
      'a misspelt option',
      { ...SHOP, 'evercrew.yaml': 'tools: { RefundTool: { aproval: true } }' },
      python,
      'unknown option "aproval"',
    ],
    [
      'a role without approvers',
      { ...SHOP, 'evercrew.yaml': 'tools: { RefundTool: { approval: { roles: [cfo] } } }' },
      python,
      'approvers',
    ],
    ['a project without an entry point', { 'a.py': '', 'b.py': '' }, python, 'Set "entry" in evercrew.yaml'],
    ['an interpreter without CrewAI', SHOP, findProgram('checks'), 'CrewAI is not installed there'],
    ['a missing interpreter', SHOP, 'no/such/python', 'There is nothing at'],
    ['a missing command', SHOP, 'no-such-python', 'There is no such program'],
  ])('refuse %s', async (_, files, interpreter, message) => {
    const { code, stderr } = await writeProject(files).cli(['run', '--python', interpreter]);
    expect({ code, stderr }).toEqual({ code: 2, stderr: expect.stringContaining(message) });
  });

  it('refuse a CrewAI that lacks a hook', async () => {
    const { folder, cli } = writeProject({
      ...SHOP,
      '.site/sitecustomize.py': 'import crewai\ndel crewai.Crew._run_sequential_process\n',
    });
    const { code, stderr } = await cli(['check', '--python', python], { PYTHONPATH: join(folder, '.site') });
    expect({ code, stderr }).toEqual({
      code: 2,
      stderr: expect.stringContaining('has no Crew._run_sequential_process'),
    });
  });
});

describe('the Python package', () => {
  const root = fileURLToPath(new URL('../../python', import.meta.url));

  it.each([
    ['ruff', ['check', '--no-cache', '.', '../test/python']],
    ['ruff', ['format', '--check', '--no-cache', '.', '../test/python']],
    ['mypy', ['--python-executable', python, '--cache-dir', join(dirname(python), '../mypy')]],
  ])('passes %s %s', async (program, args) => {
    const { code, stdout } = await execute(findProgram('checks', program), args, root);
    expect(code === 0 ? '' : stdout || code).toBe('');
  });
});
