import { project } from 'evercrew';
import { report } from './src/flow.js';

export default project({ flows: [report] });
