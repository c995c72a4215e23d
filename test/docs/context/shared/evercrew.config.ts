import { project } from 'evercrew';
import { quote, research } from './definitions.js';

export { quote, research };
export default project({ flows: [quote], crews: [research] });
