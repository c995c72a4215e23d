// Takes out of a project whatever would reach the outside world without being a tool, or would need a real person.

import type { Project } from '../../define/project.js';
import { EvercrewError } from '../../errors.js';

/** `outputFolder` takes the tasks' output files. */
export function isolateProject(project: Project, outputFolder: string): Project {
  if (project.python)
    throw new EvercrewError(
      'not_isolated',
      "A Python project's own code can have any effect outside its tools, so it cannot be run without effects.",
    );
  const {
    listeners: _listeners,
    webhooks: _webhooks,
    onRequest: _onRequest,
    tenantLimits: _tenantLimits,
    ...rest
  } = project;
  return { ...rest, approvers: undefined, approvalDefaults: undefined, outputFolder };
}
