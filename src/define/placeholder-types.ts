// Infers the inputs that a crew needs from the `{placeholders}` in its literal strings, as `placeholders.ts` finds them
// at run time. Whatever the types cannot see adds no name, so they never demand an input that the crew does not need.

type Characters<Text extends string, Found = never> = Text extends `${infer First}${infer Rest}`
  ? Characters<Rest, Found | First>
  : Found;
type Letter = Characters<'abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_'>;
type NameCharacter = Letter | Characters<'0123456789-'>;

/** The name at the start of the text, if a closing brace follows it. */
type LeadingName<Text extends string, Name extends string = ''> = Text extends `${infer First}${infer Rest}`
  ? First extends (Name extends '' ? Letter : NameCharacter)
    ? LeadingName<Rest, `${Name}${First}`>
    : First extends '}'
      ? Exclude<Name, ''>
      : never
  : never;

/** TypeScript gives up with an error after 1,000 steps, so the search stops at this many braces. */
type MaxBraces = 200;

type FindPlaceholders<Text, Found = never, Braces extends 0[] = []> = Braces['length'] extends MaxBraces
  ? Found
  : Text extends `${string}{${infer Rest}`
    ? FindPlaceholders<Rest, Found | LeadingName<Rest>, [...Braces, 0]>
    : Found;

type IsUnion<Type, Whole = Type> = Type extends unknown ? ([Whole] extends [Type] ? false : true) : never;

/** A value that is one of several, as from a conditional expression, is not sure to have any of their placeholders. */
export type UnlessUnion<Type> = true extends IsUnion<Type> ? undefined : Type;

export type Placeholders<Text> = FindPlaceholders<UnlessUnion<Text>> & string;

/** The placeholders of a list of texts. A list that is not a tuple may lack any of its texts, so it has none. */
export type ListPlaceholders<Texts> = Texts extends readonly [infer First, ...infer Rest]
  ? Placeholders<First> | ListPlaceholders<Rest>
  : never;

/** Infers an option's type. Unlike an optional property, this keeps the `undefined` of `flag ? value : undefined`. */
export type InferOption<Name extends string, Value> = Record<Name, Value> | Partial<Record<Name, unknown>>;

type KeysOfAny<Value> = Value extends unknown ? keyof Value : never;
type MissingInputs<Needed, Given> = unknown extends Given
  ? never
  : string extends Needed
    ? never
    : Exclude<Needed, KeysOfAny<Given>>;

// In a generic function the condition cannot be decided. TypeScript then accepts no value for a conditional type, but
// for a property of one it accepts a value that fits either branch. So what cannot be known is not demanded.
type IfMissing<Missing, Demand> = ([Missing] extends [never] ? { demand: unknown } : { demand: Demand })['demand'];

/** `Given`, and whatever is needed that it cannot have. A record of unknown keys, or an optional key, is enough. */
export type WithNeededInputs<Needed extends string, Given> = Given &
  NoInfer<IfMissing<MissingInputs<Needed, Given>, Record<MissingInputs<Needed, Given>, unknown>>>;

/** Makes `inputs` required unless the flow's own input will do. */
export type RequiredInputs<Needed extends string, Input> = IfMissing<MissingInputs<Needed, Input>, { inputs: unknown }>;
