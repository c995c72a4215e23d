// Prints types and signatures for a reader. What serves only type inference is left out, since an editor shows it.
import { type TypeScript, ts } from '../exports/compiler.js';
import { getDocComment } from '../exports/documentation.js';
import type { DeclarationIndex } from './declaration-index.js';

/** What a reader should see in place of the helper types that compute a type. */
const PLAIN_NAMES: Record<string, string> = {
  AllowedCode: 'string',
  FeedbackResult: 'Feedback',
  ToParts: 'PartPayloads[Type]',
  UncheckedName: 'string',
  WithItem: 'Context',
  WithNeededInputs: 'Record<string, unknown>',
};

/** An object type that is longer than this is printed as `{ … }`. */
const MAX_LITERAL_LENGTH = 90;

export function printType(node: TypeScript.TypeNode | undefined, index: DeclarationIndex): string {
  if (!node) return 'unknown';
  const print = (inner: TypeScript.TypeNode | undefined): string => printType(inner, index);
  if (ts.isTypeReferenceNode(node)) return printReference(node, index);
  if (ts.isUnionTypeNode(node)) return [...new Set(node.types.map(print))].join(' | ');
  if (ts.isIntersectionTypeNode(node)) {
    const shown = node.types.filter((part, position) => position === 0 || !isForInference(part));
    return shown.map(print).join(' & ');
  }
  if (ts.isParenthesizedTypeNode(node)) return `(${print(node.type)})`;
  if (ts.isArrayTypeNode(node)) return `${print(node.elementType)}[]`;
  if (ts.isTypeOperatorNode(node)) return `${ts.tokenToString(node.operator)} ${print(node.type)}`;
  if (ts.isFunctionTypeNode(node)) return printFunction(node, index);
  if (ts.isConditionalTypeNode(node))
    return [node.trueType, node.falseType]
      .map(print)
      .filter((text) => text !== 'never')
      .join(' | ');
  if (ts.isTypeQueryNode(node))
    return /= (\d+);$/.exec(index.get(node.exprName.getText())?.[0]?.getText() ?? '')?.[1] ?? node.getText();
  if (ts.isIndexedAccessTypeNode(node)) {
    // `{ check(): void }['check']` is a way to write a function type whose parameters are compared loosely.
    const [method] = ts.isTypeLiteralNode(node.objectType) ? node.objectType.members : [];
    if (method && ts.isMethodSignature(method)) return `(${printFunction(method, index)})`;
    const list = /^\(typeof (\w+)\)\[number\]$/.exec(node.getText())?.[1];
    const values =
      list &&
      index
        .get(list)?.[0]
        ?.getText()
        .match(/["'][^"']*["']/g);
    if (values) return values.join(' | ').replaceAll('"', "'");
  }
  if (ts.isTypeLiteralNode(node)) {
    const text = `{ ${node.members.map((member) => printMember(member, index)).join('; ')} }`;
    return text.length > MAX_LITERAL_LENGTH ? '{ … }' : text;
  }
  return printAsWritten(node);
}

const printFunction = (node: TypeScript.SignatureDeclarationBase, index: DeclarationIndex): string =>
  `(${listParameters(node, index).join(', ')}) => ${printType(node.type, index)}`;

const printAsWritten = (node: TypeScript.Node): string =>
  node
    .getText()
    .replace(/\/\*\*[^]*?\*\//g, '')
    .replace(/\s+/g, ' ')
    .replace(/;(?= }|$)/g, '');

function printReference(
  { typeName, typeArguments = ts.factory.createNodeArray(), parent }: TypeScript.TypeReferenceNode,
  index: DeclarationIndex,
): string {
  const name = typeName.getText().replace(/^Step\./, '');
  if (name === 'NoInfer') return printType(typeArguments[0], index);
  if (PLAIN_NAMES[name]) return PLAIN_NAMES[name];
  if (/^z\.(in|out)put$/.test(name)) return `${name}<${typeArguments[0]?.getText()}>`;
  if (/^(Zod4Schema|z\.Zod\w+)$/.test(name)) return 'z.ZodType';
  if (name === 'IfEach')
    return `(${typeArguments
      .slice(1)
      .map((type) => printType(type, index))
      .join(' | ')})`;
  const constraint = findConstraint(name, parent);
  if (constraint) return printType(constraint, index);
  const [declaration] = index.get(name) ?? [];
  const parameters =
    declaration && ts.getEffectiveTypeParameterDeclarations(declaration as TypeScript.InterfaceDeclaration);
  // Our own generics keep an argument only if they merely wrap it, as `Awaitable<string>` does.
  const keepsArguments =
    !parameters || name === 'FromArguments' || (parameters.length === 1 && !parameters[0]!.default);
  return keepsArguments && typeArguments.length > 0
    ? `${name}<${typeArguments.map((type) => printType(type, index)).join(', ')}>`
    : name;
}

/** A type parameter reads best as the type that it must extend, unless its name says more, as `Label` does. */
function findConstraint(name: string, place: TypeScript.Node | undefined): TypeScript.TypeNode | undefined {
  if (!place) return undefined;
  const parameter = (place as TypeScript.InterfaceDeclaration).typeParameters?.find((type) => type.name.text === name);
  if (!parameter) return findConstraint(name, place.parent);
  const isVague = !ts.isFunctionLike(place) && /^string$|unknown|NameSet/.test(parameter.constraint?.getText() ?? '');
  return isVague ? undefined : parameter.constraint;
}

/** Whether a part of an intersection only repeats or checks options, as `{ role: Role }` and `NoInfer<…>` do. */
function isForInference(node: TypeScript.TypeNode): boolean {
  if (ts.isParenthesizedTypeNode(node)) return ts.isConditionalTypeNode(node.type);
  if (ts.isTypeLiteralNode(node)) {
    const { typeParameters = [] } = ts.findAncestor(node, ts.isFunctionLike) ?? {};
    const infers = typeParameters.some(({ name }) => new RegExp(`\\b${name.text}\\b`).test(node.getText()));
    return infers && node.members.every((member) => getDocComment(member) === '');
  }
  return /^(Step\.)?(NoInfer|InferOption|RequiredArgs|RequiredInputs|IfMissing)</.test(node.getText());
}

export function listParameters({ parameters }: TypeScript.SignatureDeclarationBase, index: DeclarationIndex): string[] {
  return parameters
    .filter(({ name }) => name.getText() !== 'this')
    .flatMap(
      (parameter): (TypeScript.ParameterDeclaration | TypeScript.NamedTupleMember)[] =>
        listTupleMembers(parameter, index) ?? [parameter],
    )
    .map(({ dotDotDotToken, name, questionToken, type }) => {
      const shownName = ts.isIdentifier(name) ? name.text : 'options';
      return `${dotDotDotToken ? '...' : ''}${shownName}${questionToken ? '?' : ''}: ${printType(type, index)}`;
    });
}

/** A rest parameter whose type chooses between tuples stands for the parameters in the first of them. */
function listTupleMembers(
  { type }: TypeScript.ParameterDeclaration,
  index: DeclarationIndex,
): TypeScript.NamedTupleMember[] | undefined {
  const [alias] = (type && ts.isTypeReferenceNode(type) && index.get(type.typeName.getText())) || [];
  if (!alias || !ts.isTypeAliasDeclaration(alias) || !ts.isConditionalTypeNode(alias.type)) return undefined;
  return ts.isTupleTypeNode(alias.type.trueType)
    ? alias.type.trueType.elements.filter(ts.isNamedTupleMember)
    : undefined;
}

export function printMember(member: TypeScript.NamedDeclaration, index: DeclarationIndex): string {
  if (!member.name) return printAsWritten(member);
  const { questionToken, type, initializer } = member as TypeScript.PropertyDeclaration;
  const name = member.name.getText() + (questionToken ? '?' : '');
  if (ts.isMethodSignature(member)) return `${name}: ${printFunction(member, index)}`;
  return `${name}: ${initializer?.getText().replaceAll('"', "'") ?? printType(type, index)}`;
}
