import { type TypeScript, ts } from '../exports/compiler.js';

/** The bundle's declarations by name. An overloaded function has several. */
export type DeclarationIndex = ReadonlyMap<string, TypeScript.Statement[]>;

export function indexDeclarations(bundle: TypeScript.SourceFile): DeclarationIndex {
  const index = new Map<string, TypeScript.Statement[]>();
  for (const statement of bundle.statements) {
    const [named] = ts.isVariableStatement(statement) ? statement.declarationList.declarations : [statement];
    const name = ts.getNameOfDeclaration(named as TypeScript.Declaration)?.getText();
    if (name !== undefined) index.set(name, [...(index.get(name) ?? []), statement]);
  }
  return index;
}
