import { project } from 'evercrew';
import { quoting } from './crew.js';
import { quote } from './flow.js';

export default project({ flows: [quote], crews: [quoting] });
