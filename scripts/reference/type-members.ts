// Finds the members that the reference lists under a type.
import { type TypeScript, ts } from '../exports/compiler.js';
import type { DeclarationIndex } from './declaration-index.js';

export interface Shape {
  members: TypeScript.NamedDeclaration[];
  /** The types whose members it has too, and that have a section of their own. */
  bases: { name: string; except: string[]; isPartial?: boolean }[];
}

/** Unexported types that have a section of their own, so that their members are listed only once. */
const SHARED_BASES = ['StepOptions', 'WorkStep', 'WaitingStep', 'PrebuiltToolOptions', 'McpCommonOptions'];

const isExported = (node: TypeScript.Node): boolean => node.getText().startsWith('export ');

const merge = (shapes: Shape[]): Shape => ({
  members: shapes.flatMap(({ members }) => members),
  bases: shapes.flatMap(({ bases }) => bases),
});

/** The members of unexported types are listed in place, because a reader cannot name those types. */
export function readShape(node: TypeScript.Node | undefined, index: DeclarationIndex): Shape {
  const read = (inner: TypeScript.Node | undefined): Shape => readShape(inner, index);
  if (!node) return merge([]);
  if (ts.isTypeLiteralNode(node)) return { members: [...node.members], bases: [] };
  if (ts.isInterfaceDeclaration(node) || ts.isClassDeclaration(node)) {
    const inherited = merge((node.heritageClauses ?? []).flatMap(({ types }) => types.map(read)));
    const own = new Set([...node.members].map(({ name }) => name?.getText()));
    return {
      ...inherited,
      members: [...node.members, ...inherited.members.filter(({ name }) => !own.has(name?.getText()))],
    };
  }
  if (ts.isTypeAliasDeclaration(node) || ts.isParenthesizedTypeNode(node)) return read(node.type);
  if (ts.isVariableStatement(node)) return read(node.declarationList.declarations[0]?.type);
  if (ts.isTypeQueryNode(node)) return read(index.get(node.exprName.getText())?.[0]);
  if (ts.isIntersectionTypeNode(node)) return merge(node.types.map(read));
  // A named branch of a union is an alternative and not a base, so its members stay in its own section.
  if (ts.isUnionTypeNode(node)) return merge(node.types.filter((type) => !ts.isTypeReferenceNode(type)).map(read));
  if (ts.isIndexedAccessTypeNode(node) && ts.isMappedTypeNode(node.objectType)) return read(node.objectType.type);
  if (ts.isTypeReferenceNode(node)) return readReference(node.typeName.getText(), node.typeArguments, index);
  if (ts.isExpressionWithTypeArguments(node))
    return readReference(node.expression.getText(), node.typeArguments, index);
  return merge([]);
}

function readReference(
  name: string,
  [target, keyType]: readonly TypeScript.TypeNode[] = [],
  index: DeclarationIndex,
): Shape {
  if (name === 'Partial') {
    const { members, bases } = readShape(target, index);
    return { members, bases: bases.map((base) => ({ ...base, isPartial: true })) };
  }
  if (name === 'Pick' || name === 'Omit') {
    const keys = Array.from(keyType!.getText().matchAll(/'(\w+)'/g), ([, key]) => key!);
    const shape = readShape(target, index);
    const isNamed = ({ name: key }: TypeScript.NamedDeclaration): boolean => keys.includes(key?.getText() ?? '');
    if (name === 'Pick') return { members: listAllMembers(shape, index).filter(isNamed), bases: [] };
    return {
      members: shape.members.filter((member) => !isNamed(member)),
      bases: shape.bases.map((base) => ({ ...base, except: [...base.except, ...keys] })),
    };
  }
  const [declaration] = index.get(name) ?? [];
  const hasSection = declaration && (isExported(declaration) || SHARED_BASES.includes(name));
  return hasSection ? { members: [], bases: [{ name, except: [] }] } : readShape(declaration, index);
}

function listAllMembers({ members, bases }: Shape, index: DeclarationIndex): TypeScript.NamedDeclaration[] {
  return [...members, ...bases.flatMap(({ name }) => listAllMembers(readShape(index.get(name)?.[0], index), index))];
}

/** Lists the members of the object types that are written out within a type, such as those of an inline option. */
export function listInlineMembers(node: TypeScript.Node): TypeScript.NamedDeclaration[] {
  if (ts.isTypeLiteralNode(node)) return [...node.members];
  const members: TypeScript.NamedDeclaration[] = [];
  node.forEachChild((child) => void members.push(...listInlineMembers(child)));
  return members;
}
