export const vault = { readKey: async (tenant: string | undefined) => `key-of-${tenant}` };
