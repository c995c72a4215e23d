/** When a step runs: an earlier step's name, a label, or a combination of them. */
export type Trigger<Name extends string = string> =
  Name | { readonly or: readonly Trigger<Name>[] } | { readonly and: readonly Trigger<Name>[] };

/** Runs on the first of its branches, once in each round of a loop. A label always triggers it. */
export function or<const Branches extends readonly Trigger[]>(...branches: Branches): { readonly or: Branches } {
  return { or: branches };
}

/** Runs when all its branches have finished since it last ran. The payload holds their results by step name. */
export function and<const Branches extends readonly Trigger[]>(...branches: Branches): { readonly and: Branches } {
  return { and: branches };
}

type Certain<On> = On extends string ? On : On extends { and: readonly (infer Branch)[] } ? Certain<Branch> : never;
type Possible<On> = On extends string
  ? On
  : On extends { and: readonly (infer Branch)[] } | { or: readonly (infer Branch)[] }
    ? Possible<Branch>
    : never;

/** The payload of a step that runs `On`, given the results of the earlier `Steps`. */
export type Payload<On, Steps> = On extends keyof Steps
  ? Steps[On]
  : On extends { or: readonly (infer Branch)[] }
    ? Payload<Branch, Steps>
    : On extends { and: unknown }
      ? Pick<Steps, Certain<On> & keyof Steps> & Partial<Pick<Steps, Possible<On> & keyof Steps>>
      : undefined;
