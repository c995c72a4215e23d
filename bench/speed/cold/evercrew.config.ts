import { agent, crew, project, task } from 'evercrew';

const clerk = agent({ role: 'Clerk', goal: 'Answer.', backstory: 'Quick.' });
const tasks = [task({ name: 'say', description: 'Say done.', expectedOutput: 'A word.', agent: clerk })];

export default project({ crews: [crew({ name: 'cold', tasks })] });
