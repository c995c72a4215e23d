import { project } from 'evercrew';
import { createChatProject } from './chat-project.js';

export default project(createChatProject(process.env.MODEL_URL!).options);
