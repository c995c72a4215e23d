// Renders the section of one function, class or type.
import { type TypeScript, ts } from '../exports/compiler.js';
import { getDocComment } from '../exports/documentation.js';
import type { DeclarationIndex } from './declaration-index.js';
import { code, fence, listItem, paragraph, WIDTH } from './markdown.js';
import { listParameters, printMember, printType } from './short-types.js';
import { listInlineMembers, readShape } from './type-members.js';

/** GitHub highlights this language as TypeScript, and the docs' tests do not try to run it. */
const SIGNATURE_LANGUAGE = 'tsx';

export interface SectionContext {
  index: DeclarationIndex;
  /** Returns a link to a type's section, or nothing if the name has none. */
  link(name: string): string | undefined;
}

export function renderSection(name: string, context: SectionContext): string[] {
  const declarations = context.index.get(name)!;
  const declaration = declarations[0]!;
  if (ts.isFunctionDeclaration(declaration))
    return declarations.filter(ts.isFunctionDeclaration).flatMap((overload) => renderCallable(name, overload, context));

  const { members, bases } = readShape(declaration, context.index);
  const isClass = ts.isClassDeclaration(declaration);
  const methods = isClass ? members.filter(ts.isMethodDeclaration) : [];
  const definition = printDefinition(name, declaration, context.index);
  const inherited = bases.map(({ name: base, except, isPartial }) => {
    const exceptions = except.length > 0 ? ` except ${new Intl.ListFormat('en-GB').format(except.map(code))}` : '';
    return `It has the members of ${context.link(base)}${exceptions}${isPartial ? ', all optional' : ''}.`;
  });
  const mentions = linkMentions(definition, context, [name, ...bases.map((base) => base.name)]);
  return [
    definition && fence(SIGNATURE_LANGUAGE, [definition]),
    paragraph([getDocComment(declaration), ...inherited, mentions].join(' ')),
    renderMembers(
      members.filter((member) => !(isClass && ts.isMethodDeclaration(member))),
      context,
    ).join('\n'),
    ...methods.flatMap((method, position) => {
      const methodName = method.name.getText();
      const isOverload = methods[position - 1]?.name.getText() === methodName;
      return [
        isOverload ? '' : `#### ${code(`${name}.${methodName}()`)}`,
        ...renderCallable(methodName, method, context),
      ];
    }),
  ];
}

/** Prints a class's constructor, or the definition of an alias unless it is computed or merely lists members. */
function printDefinition(name: string, declaration: TypeScript.Statement, index: DeclarationIndex): string {
  if (ts.isClassDeclaration(declaration)) {
    const signature = declaration.members.find(ts.isConstructorDeclaration);
    return signature?.parameters.length ? printSignature(`new ${name}`, signature, index) : '';
  }
  if (!ts.isTypeAliasDeclaration(declaration) || /\bextends\b|\[\w+ in |^typeof /.test(declaration.type.getText()))
    return '';
  const type = printType(declaration.type, index);
  const isListed = ts.isTypeLiteralNode(declaration.type) && declaration.type.members.every((member) => member.name);
  if (isListed || type === '{ … }') return '';
  const used = declaration.typeParameters
    ?.map(({ name: { text } }) => text)
    .filter((text) => new RegExp(`\\b${text}\\b`).test(type));
  const start = `type ${name}${used?.length ? `<${used.join(', ')}>` : ''} =`;
  if (`${start} ${type}`.length <= WIDTH) return `${start} ${type}`;
  if (!ts.isUnionTypeNode(declaration.type))
    return ts.isIntersectionTypeNode(declaration.type) ? '' : `${start}\n  ${type}`;
  return [start, ...declaration.type.types.map((branch) => `  | ${printType(branch, index)}`)].join('\n');
}

function printSignature(name: string, signature: TypeScript.SignatureDeclarationBase, index: DeclarationIndex): string {
  const parameters = listParameters(signature, index);
  const result = signature.type ? `: ${printType(signature.type, index)}` : '';
  const line = `${name}(${parameters.join(', ')})${result}`;
  return line.length <= WIDTH ? line : [`${name}(`, ...parameters.map((text) => `  ${text},`), `)${result}`].join('\n');
}

function renderCallable(
  name: string,
  callable: TypeScript.FunctionDeclaration | TypeScript.MethodDeclaration,
  context: SectionContext,
): string[] {
  const signature = printSignature(name, callable, context.index);
  const inline = [...callable.parameters, callable.type!].flatMap(listInlineMembers).filter(getDocComment);
  return [
    fence(SIGNATURE_LANGUAGE, [signature]),
    paragraph(
      `${getDocComment(callable)} ${linkMentions(signature, context, ts.isClassDeclaration(callable.parent) ? [callable.parent.name!.text] : [])}`,
    ),
    renderMembers(inline, context).join('\n'),
  ];
}

/** A field that several branches of a union have is listed once, with all of its types. */
function renderMembers(members: TypeScript.NamedDeclaration[], context: SectionContext, depth = 0): string[] {
  const named = members.filter(({ name }) => name && (ts.isIdentifier(name) || ts.isStringLiteral(name)));
  return [...new Set(named.map(({ name }) => name!.getText()))].flatMap((name) => {
    const variants = named.filter((member) => member.name!.getText() === name);
    const comment = variants.map(getDocComment).find(Boolean) ?? '';
    const printed = variants.map((member) => printMember(member, context.index).slice(name.length));
    const types = [...new Set(printed.map((text) => text.replace(/^\??(: )?/, '')))].filter((type) => type !== 'never');
    if (types.length === 0 || (name === 'name' && ts.isPropertyDeclaration(variants[0]!) && !comment)) return [];
    const type = types.join(' | ');
    const label = `**${code(name + (printed.some((text) => text.startsWith('?')) ? '?' : ''))}**`;
    const link = context.link(type);
    const inline = variants.flatMap(listInlineMembers);
    const isExpanded = type.includes('{ … }') || inline.some(getDocComment);
    const explanation = `${comment} ${link ? '' : linkMentions(type, context)}`.trim();
    return [
      listItem(`${label} ${link ?? code(type)}${explanation && ':'} ${explanation}`, depth),
      ...(isExpanded ? renderMembers(inline, context, depth + 1) : []),
    ];
  });
}

function linkMentions(text: string, { link }: SectionContext, except: string[] = []): string {
  const names = new Set(text.replace(/'[^']*'/g, '').match(/(?<![.\w])[A-Z]\w+/g));
  const links = [...names].filter((name) => !except.includes(name)).flatMap((name) => link(name) ?? []);
  return links.length > 0 ? `See ${new Intl.ListFormat('en-GB').format(links)}.` : '';
}
