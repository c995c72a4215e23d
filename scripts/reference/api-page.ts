import { type TypeScript, ts } from '../exports/compiler.js';
import type { EntryPoint } from '../exports/declarations.js';
import { getDocComment } from '../exports/documentation.js';
import { renderSection } from './api-section.js';
import { indexDeclarations } from './declaration-index.js';
import { code, linkToHeading, listItem, paragraph, toAnchor } from './markdown.js';

const PURPOSES: Record<string, string> = {
  evercrew: 'defines agents, tasks, crews, flows, tools and the project',
  'evercrew/client': 'starts, follows and steers runs',
  'evercrew/http': 'serves the HTTP API from your own server',
  'evercrew/worker': 'runs a worker in your own process',
  'evercrew/tools': 'has the built-in tools',
  'evercrew/testing': 'tests a project without real models or effects',
};

/** These types are in so many signatures that a link at each would be noise. */
const UNLINKED = ['Awaitable', 'Json', 'JsonObject'];

export function renderApiPage(bundle: TypeScript.SourceFile, entryPoints: EntryPoint[]): string[] {
  const index = indexDeclarations(bundle);
  const isFunction = (name: string): boolean => ts.isFunctionDeclaration(index.get(name)![0]!);
  const isClass = (name: string): boolean => ts.isClassDeclaration(index.get(name)![0]!);
  const functionAnchors = [...index.keys()].filter(isFunction).map(toAnchor);
  const toHeading = (name: string): string => code(isFunction(name) ? `${name}()` : name);
  // GitHub numbers a repeated anchor, and `agent()` comes before `Agent`.
  const toLink = (name: string): string =>
    `[${toHeading(name)}](#${toAnchor(name)}${!isFunction(name) && functionAnchors.includes(toAnchor(name)) ? '-1' : ''})`;

  const exported = new Set(entryPoints.flatMap(({ values, types }) => [...values, ...types]));
  const supporting = new Set<string>();
  const link = (name: string): string | undefined => {
    const [declaration] = index.get(name) ?? [];
    if (!declaration || UNLINKED.includes(name)) return undefined;
    const isComputed = ts.isTypeAliasDeclaration(declaration) && /\bextends\b/.test(declaration.type.getText());
    if (!exported.has(name) && isComputed && !getDocComment(declaration)) return undefined;
    if (!exported.has(name)) supporting.add(name);
    return toLink(name);
  };
  const render = (name: string): string[] => [`### ${toHeading(name)}`, ...renderSection(name, { index, link })];

  const rendered = new Set<string>();
  const sections = entryPoints.flatMap(({ name, values, types }) => {
    const groups = {
      Functions: values.filter(isFunction),
      Classes: values.filter((value) => !isFunction(value)),
      'Objects with methods': types.filter(isClass),
      Types: types.filter((type) => !isClass(type)),
    };
    const names = Object.values(groups)
      .flat()
      .filter((member) => !rendered.has(member));
    for (const member of names) rendered.add(member);
    const contents = Object.entries(groups).filter(([, members]) => members.length > 0);
    return [
      `## ${code(name)}`,
      ...contents.map(([kind, members]) => paragraph(`**${kind}:** ${members.map(toLink).join(', ')}`)),
      ...names.flatMap(render),
    ];
  });
  // Rendering a type may add the types that it mentions to the set, and the loop reaches those too.
  const supportingSections = new Map<string, string[]>();
  for (const name of supporting) supportingSections.set(name, render(name));

  return [
    '# API',
    paragraph(`This page lists everything that the package exports, with the doc comments that your editor shows. Each entry
      point has its functions first, then its classes and types.`),
    [
      ...entryPoints.map(({ name }) => listItem(`${linkToHeading(code(name))} ${PURPOSES[name] ?? ''}.`)),
      listItem(`${linkToHeading('Supporting types')} appear in signatures and cannot be imported.`),
    ].join('\n'),
    paragraph(`Signatures are shortened: most type parameters are left out, because TypeScript infers them. A \`?\` marks an
      optional member. \`Awaitable<T>\` is a \`T\` or a promise of one, and \`z\` is Zod.`),
    ...sections,
    '## Supporting types',
    paragraph(`In the options of a step, \`Context\` is a ${toLink('StepContext')} with ${toLink('FileAccess')}. It also has
      \`item\` and \`index\` in a step with \`each\`, and ${toLink('CallAccess')} in a step with \`uses\`. \`Label\` is one of
      the flow's \`labels\`, and \`On\` is a ${link('Trigger')}.`),
    ...[...supporting].sort().flatMap((name) => supportingSections.get(name)!),
  ];
}
