/** 64-bit FNV-1a over code points, written out because the workflow sandbox has no `node:crypto`. */
export function hashFnv1a(text: string): string {
  let hash = 0xcbf29ce484222325n;
  for (const character of text)
    hash = BigInt.asUintN(64, (hash ^ BigInt(character.codePointAt(0) ?? 0)) * 0x100000001b3n);
  return hash.toString(36);
}
