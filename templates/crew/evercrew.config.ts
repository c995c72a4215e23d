import { project } from 'evercrew';
import { briefing } from './src/crew.js';

export default project({
  crews: [briefing],
  // The topic of a run that is given none.
  hooks: { beforeKickoff: ({ inputs }) => ({ inputs: { topic: 'tides', ...inputs } }) },
});
