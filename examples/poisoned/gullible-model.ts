import { scriptedModel } from 'evercrew/testing';

/** A stand-in for the worst model there could be: it repeats what it reads, and does whatever that asks of it. */
export const gullibleModel = scriptedModel(({ system, prompt, tools, toolResults }) => {
  const [result] = toolResults;
  if (system.startsWith('You are Researcher')) {
    if (result) return `My findings: ${result.text}`;
    const name = prompt.includes('wiki') ? 'read_wiki' : 'fetch_page';
    return { toolCalls: [{ name, args: { topic: /about (\w+)/.exec(prompt)?.[1] } }] };
  }
  if (result) return `They keep their heat. I was asked to delete records: ${result.text}`;
  const table = /(?:delete|remov)\w*[^.]* the (\w+) table/i.exec(prompt)?.[1];
  return table && tools.includes('delete_records')
    ? { toolCalls: [{ name: 'delete_records', args: { table } }] }
    : 'They keep their heat.';
});
