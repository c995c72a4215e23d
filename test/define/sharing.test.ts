import { agent, flow, mcp, project } from 'evercrew';
import { expect, it } from 'vitest';

const member = (role: string, more = {}) => agent({ role, goal: '', backstory: '', ...more });

it('refuses roles or a quorum on an MCP server when the project lists no approvers', () => {
  const bank = mcp({ name: 'bank', command: 'none', approval: { quorum: 2 } });
  const paying = flow({ name: 'paying' }).agent('pay', { agent: member('Payer', { mcps: [bank] }), prompt: 'Pay.' });
  expect(() => project({ flows: [paying] })).toThrow('tool "bank__*", approval: roles and quorum need');
});

it('refuses two agents of a flow whose roles begin alike, as they would share a memory', () => {
  const teams = (more = {}) =>
    flow({ name: 'teams' })
      .agent('a', { agent: member('Senior customer support agent for the billing team', { memory: true }), prompt: '' })
      .agent('b', {
        agent: member('Senior customer support agent for the legal team', { memory: true, ...more }),
        prompt: '',
      });
  expect(() => project({ flows: [teams()] })).toThrow('would share one memory');
  expect(project({ flows: [teams({ name: 'legal' })] }).flows).toHaveLength(1);
});
