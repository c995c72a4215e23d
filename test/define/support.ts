import { agent, flow, project, task } from '../../src/index.js';

export const run = () => {};
export const member = (role = 'Writer', more = {}) => agent({ role, goal: 'g', backstory: 'b', ...more });
const writer = member();
export const job = (name, more = {}) =>
  task({ name, description: name, expectedOutput: 'text', agent: writer, ...more });
export const begin = (labels: string[] = [], more = {}) => flow({ name: 'f', labels, ...more }).start('a', { run });
export const router = (on, emit, more = {}) => ({ on, emit, run: () => emit[0], ...more });

/** The problems that defining something throws; none if it is sound. */
export function problemsOf(define: () => unknown): string[] {
  try {
    define();
    return [];
  } catch (error) {
    if (error.code !== 'bad_definition') throw error;
    return error.problems;
  }
}

export const flowProblems = (definition) => problemsOf(() => project({ flows: [definition] }));
