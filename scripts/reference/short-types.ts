// Prints types and signatures for a reader. What serves only type inference is left out, since an editor shows it.
import { type TypeScript, ts } from '../exports/compiler.js';
import type { DeclarationIndex } from './declaration-index.js';
import { getDocComment } from '../exports/documentation.js';

/** An object type that is longer than this is printed as `{ … }`. */
const MAX_LITERAL_LENGTH = 90;

export function printType(node: TypeScript.TypeNode | undefined, index: DeclarationIndex): string {
  if (!node) return 'unknown';
  const print = (inner: TypeScript.TypeNode | undefined): string => printType(inner, index);
  if (ts.isTypeReferenceNode(node)) return printReference(node, index);
  if (ts.isUnionTypeNode(node)) return [...new Set(node.types.map(print))].join(' | ');
  if (ts.isIntersectionTypeNode(node)) {
    const shown = node.types.filter((part, position) => position === 0 || !isForInference(part, index));
    return shown.map(print).join(' & ');
  }
  if (ts.isParenthesizedTypeNode(node)) return `(${print(node.type)})`;
  if (ts.isArrayTypeNode(node)) return `${print(node.elementType)}[]`;
  if (ts.isTypeOperatorNode(node)) return `${ts.tokenToString(node.operator)} ${print(node.type)}`;
  if (ts.isFunctionTypeNode(node)) return `(${listParameters(node, index).join(', ')}) => ${print(node.type)}`;
  if (ts.isConditionalTypeNode(node)) return [node.trueType, node.falseType].map(print).filter((text) => text !== 'never').join(' | ');
  if (ts.isIndexedAccessTypeNode(node)) {
    const list = /^\(typeof (\w+)\)\[number\]$/.exec(node.getText())?.[1];
    const values = list && index.get(list)?.[0]?.getText().match(/"[^"]*"/g);
    if (values) return values.join(' | ').replaceAll('"', "'");
  }
  if (ts.isTypeLiteralNode(node)) {
    const text = `{ ${node.members.map((member) => printMember(member, index)).join('; ')} }`;
    return text.length > MAX_LITERAL_LENGTH ? '{ … }' : text;
  }
  return printAsWritten(node);
}

const printAsWritten = (node: TypeScript.Node): string =>
  node.getText().replace(/\/\*\*[^]*?\*\//g, '').replace(/\s+/g, ' ').replace(/;(?= }|$)/g, '');

function printReference({ typeName, typeArguments = ts.factory.createNodeArray(), parent }: TypeScript.TypeReferenceNode, index: DeclarationIndex): string {
  const name = typeName.getText().replace(/^Step\./, '');
  if (name === 'NoInfer') return printType(typeArguments[0], index);
  if (name === 'AllowedCode') return 'string';
  if (/^(Zod4Schema|z\.Zod\w+)$/.test(name)) return 'z.ZodType';
  if (name === 'IfEach') return typeArguments.slice(1).map((type) => printType(type, index)).filter((text) => text !== 'unknown').join(' | ');
  // A function's type parameter reads best as the type that it must extend.
  const { constraint } = ts.findAncestor(parent, ts.isFunctionLike)?.typeParameters?.find((type) => type.name.text === name) ?? {};
  if (constraint) return printType(constraint, index);
  const [declaration] = index.get(name) ?? [];
  const parameters = declaration && ts.getEffectiveTypeParameterDeclarations(declaration as TypeScript.InterfaceDeclaration);
  // Our own generics keep an argument only if they merely wrap it, as `Awaitable<string>` does.
  const keepsArguments = !parameters || (parameters.length === 1 && !parameters[0]!.default);
  return keepsArguments && typeArguments.length > 0 ? `${name}<${typeArguments.map((type) => printType(type, index)).join(', ')}>` : name;
}

/** Whether a part of an intersection only repeats or checks options, as `{ role: Role }` and `NoInfer<…>` do. */
function isForInference(node: TypeScript.TypeNode, index: DeclarationIndex): boolean {
  if (ts.isParenthesizedTypeNode(node)) return ts.isConditionalTypeNode(node.type);
  if (ts.isTypeLiteralNode(node)) {
    const isArgument = ts.isParameter(node.parent.parent) && node.parent.parent.name.getText() === 'options';
    return isArgument && node.members.every((member) => getDocComment(member) === '');
  }
  return /^(NoInfer|InferOption|RequiredArgs|RequiredInputs|IfMissing)</.test(node.getText());
}

export function listParameters({ parameters }: TypeScript.SignatureDeclarationBase, index: DeclarationIndex): string[] {
  return parameters
    .filter(({ name }) => name.getText() !== 'this')
    .map(({ dotDotDotToken, name, questionToken, type }) => {
      const shownName = ts.isIdentifier(name) ? name.text : 'options';
      return `${dotDotDotToken ? '...' : ''}${shownName}${questionToken ? '?' : ''}: ${printType(type, index)}`;
    });
}

export function printMember(member: TypeScript.NamedDeclaration, index: DeclarationIndex): string {
  if (!member.name) return printAsWritten(member);
  const { questionToken, type, initializer } = member as TypeScript.PropertyDeclaration;
  const name = member.name.getText() + (questionToken ? '?' : '');
  const parameters = ts.isMethodSignature(member) || ts.isMethodDeclaration(member) ? `(${listParameters(member, index).join(', ')})` : '';
  return `${name}${parameters}: ${initializer?.getText() ?? printType(type, index)}`;
}
