import { tool } from 'evercrew';
import { z } from 'zod';

/** Made-up records of a made-up town. */
const RECORDS = [
  'Harbour bridge: closed for repairs on 3 March. The council expects to reopen it on 30 September.',
  'Harbour bridge: the repair budget rose from 4.2 million to 5.1 million after rust was found in two piers.',
  'Night buses: two new routes began in May, and carried 18,000 passengers in their first month.',
  'Library: Sunday opening was approved by 9 votes to 4, for a trial of one year.',
];

export const searchArchive = tool({
  name: 'search_archive',
  description: "Finds the records in the paper's archive that mention any of some words.",
  input: z.object({ words: z.string() }),
  effect: 'read',
  cache: true,
  run: ({ words }) => {
    const wanted = words.toLowerCase().match(/\p{L}{4,}/gu) ?? [];
    const found = RECORDS.filter((record) => wanted.some((word) => record.toLowerCase().includes(word)));
    return (
      found.join('\n') || 'The archive has nothing on this. It covers the harbour bridge, night buses and the library.'
    );
  },
});
