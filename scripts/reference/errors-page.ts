import { ERROR_CODES_BY_AREA } from '../../src/error-codes/error-codes.js';
import { toHttpFailure } from '../../src/http/http-errors.js';
import { code, linkToHeading, listItem, paragraph } from './markdown.js';

export function renderErrorsPage(): string[] {
  const areas = Object.entries(ERROR_CODES_BY_AREA);
  return [
    '# Error codes',
    paragraph(`This page gives the cause and the remedy of every error code. A code never changes, so programs can
      compare it. The message that comes with it is for people, names the thing at fault, and may be reworded.`),
    paragraph(`You meet a code as the \`code\` of a thrown \`EvercrewError\`, as the \`error.code\` of a failed run, an
      HTTP response or a command's \`--json\` output, and as a key of a step's \`onError\`. Where an entry gives an HTTP
      status, the [HTTP API](http-api.md) answers with that status.`),
    paragraph(`A code that is not on this page comes from your project. An error that your code throws keeps its own
      \`code\`, or else takes the name of its class, such as \`TypeError\` or Python's \`ValueError\`. A flow that reaches
      an \`.end\` step marked as failed has that step's name as its code.`),
    areas.map(([area]) => listItem(linkToHeading(area))).join('\n'),
    ...areas.flatMap(([area, codes]) => [
      `## ${area}`,
      ...Object.entries(codes).flatMap(([name, { cause, remedy }]) => {
        const { status, error } = toHttpFailure({ code: name });
        return [
          `### ${code(name)}`,
          paragraph(error.code === name ? `${cause} (HTTP ${status})` : cause),
          paragraph(`**Remedy:** ${remedy}`),
        ];
      }),
    ]),
  ];
}
