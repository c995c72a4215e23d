// Checks that the public declarations have doc comments, and collects the defaults that those comments state.
import { type TypeScript, ts } from './compiler.js';

/** Matches the names of the types that a user fills in, as opposed to those that a user receives. */
const OPTIONS = /(Options|Step|Settings|Budget|Rules?|Overrides|Filter|Approval|Retry|Gate)$/;
/** An optional member of such a type has a default value, whereas an omitted list or function is just absent. */
const HAS_A_DEFAULT = /^(boolean|number|Duration|Effect|'.*')( \||$)/;

interface Item {
  name: string;
  comment: string;
  needsDefault: boolean;
}

/** Lists the declarations that lack a doc comment, or whose comment lacks a default. */
export function findUndocumented(bundle: TypeScript.SourceFile): string[] {
  return listItems(bundle).flatMap(({ name, comment, needsDefault }) => {
    if (comment === '') return [`${name} has no doc comment.`];
    return needsDefault && !comment.includes('Default:') ? [`The doc comment of ${name} gives no "Default:".`] : [];
  });
}

export function listDefaults(bundle: TypeScript.SourceFile): string[] {
  return listItems(bundle).flatMap(({ name, comment }) => {
    const [, value] = /Default: (.*?)(?:\.(?: |$)|$)/.exec(comment) ?? [];
    return value ? [`${name}: ${value}`] : [];
  });
}

/** Lists each export, and each member of each type that is reachable from an export. */
function listItems(bundle: TypeScript.SourceFile): Item[] {
  const items = bundle.statements.flatMap((statement) => {
    const [named] = ts.isVariableStatement(statement) ? statement.declarationList.declarations : [statement];
    const owner = ts.getNameOfDeclaration(named as TypeScript.Declaration)?.getText();
    if (owner === undefined) return [];
    const members = listMembers(statement).map((member) => ({
      name: `${owner}.${member.name?.getText()}`,
      comment: getDocComment(member),
      needsDefault:
        OPTIONS.test(owner) &&
        ts.isPropertySignature(member) &&
        member.questionToken !== undefined &&
        HAS_A_DEFAULT.test(member.type?.getText() ?? ''),
    }));
    const exported = statement.getText().startsWith('export ');
    return exported ? [{ name: owner, comment: getDocComment(statement), needsDefault: false }, ...members] : members;
  });
  // A field that several branches of a union have needs its comment once.
  const byName = new Map<string, Item>();
  for (const item of items) if (!byName.get(item.name)?.comment) byName.set(item.name, item);
  return [...byName.values()];
}

/** Exempt are event types, whose quoted names explain themselves, `never` fields, and an error's `name`. */
function needsComment(member: TypeScript.NamedDeclaration): boolean {
  if (!member.name || !ts.isIdentifier(member.name)) return false;
  if (ts.isPropertySignature(member)) return member.type?.kind !== ts.SyntaxKind.NeverKeyword;
  return !(ts.isPropertyDeclaration(member) && member.getText() === 'name: string;');
}

function listMembers(node: TypeScript.Node): TypeScript.NamedDeclaration[] {
  if (ts.isInterfaceDeclaration(node) || ts.isClassDeclaration(node) || ts.isTypeLiteralNode(node))
    return [...node.members].filter(needsComment);
  if (ts.isVariableStatement(node))
    return node.declarationList.declarations.flatMap(({ type }) => (type ? listMembers(type) : []));
  if (ts.isTypeAliasDeclaration(node) || ts.isParenthesizedTypeNode(node)) return listMembers(node.type);
  if (ts.isUnionTypeNode(node) || ts.isIntersectionTypeNode(node)) return node.types.flatMap(listMembers);
  // The way to write a union with a branch for each key: `{ [Type in Types]: { ... } }[Types]`.
  if (ts.isIndexedAccessTypeNode(node) && ts.isMappedTypeNode(node.objectType))
    return listMembers(node.objectType.type!);
  return [];
}

export function getDocComment(node: TypeScript.Node): string {
  const comment = ts.getJSDocCommentsAndTags(node).findLast(ts.isJSDoc)?.comment;
  return (ts.getTextOfJSDocComment(comment) ?? '').replace(/\s+/g, ' ').trim();
}
