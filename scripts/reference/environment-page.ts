import { ENVIRONMENT_VARIABLES } from '../../src/cli/environment-variables.js';
import { code, paragraph, table } from './markdown.js';

export function renderEnvironmentPage(): string[] {
  return [
    '# Environment variables',
    paragraph(`This page lists every environment variable that Evercrew reads. Where a row has several names, the first
      one that is set wins. A flag or an option in code wins over the variable for the same setting.`),
    paragraph(`The \`evercrew\` command also reads the \`.env\` file in the project's folder, and your own program can do
      so with [\`loadEnvFile()\`](api.md#loadenvfile). A variable that is already set wins over that file. Keys for
      models and tools are needed where the worker runs.`),
    ...Object.entries(ENVIRONMENT_VARIABLES).flatMap(([heading, variables]) => [
      `## ${heading}`,
      table(
        ['Variable', 'Meaning', 'Default'],
        variables.map((variable) => [variable.names.map(code).join(', '), variable.meaning, variable.default]),
      ),
    ]),
  ];
}
