import { modelServer, type ServerRequest } from '../../test/support/model-server.js';
import type { Observed, Side } from './case.js';
import type { Call, CrewCase } from './crew-case.js';
import { Trace } from './trace.js';

/** The one model that both sides call. A request names its side and case as its model: `crewai.context-listed`. */
export async function startModel(cases: CrewCase[]) {
  const sessions = new Map<string, { subject: CrewCase; calls: Call[]; trace: Trace }>();
  for (const subject of cases) {
    for (const side of ['crewai', 'evercrew']) {
      sessions.set(`${side}.${subject.name}`, { subject, calls: [], trace: new Trace() });
    }
  }

  const server = await modelServer(async (request) => {
    const session = sessions.get(request.model);
    // Flows call a model only to sort a person's feedback, and it never finds a label.
    if (!session) return { json: { label: null, outcome: 'unclear' } };
    const call = read(request, session.calls);
    session.calls.push(call);
    return (await session.subject.reply?.(call, session.trace)) ?? `OUT_${call.task}`;
  });

  function observe(side: Side, name: string): Observed {
    const session = sessions.get(`${side}.${name}`);
    if (!session) return {};
    const { calls, subject } = session;
    return {
      calls: calls.map(withContext),
      agents: calls.map(({ agent }) => agent),
      offered: calls.map(({ tools }) => tools.join()),
      seen: subject.look?.(calls),
    };
  }

  return { ...server, observe };
}

function read(request: ServerRequest, earlier: Call[]): Call {
  const asked = request.messages.filter(({ role }) => role === 'user').map(({ text }) => text);
  const text = request.messages.map((message) => message.text).join('\n');
  const task = markers('TASK', asked.join('\n')).at(-1) ?? 'none';
  const agent = markers('AGENT', text)[0] ?? 'none';
  return { ...request, task, agent, text, index: earlier.filter((call) => call.task === task).length };
}

/** `c < a b` is a call for task `c` that was given the outputs of `a` and `b`, in that order. */
export function withContext({ task, messages }: Call): string {
  const given = messages.filter(({ role }) => role === 'user' || role === 'system');
  const context = given.flatMap(({ text }) => markers('OUT', text));
  return context.length > 0 ? `${task} < ${context.join(' ')}` : task;
}

function markers(kind: string, text: string): string[] {
  return text.match(new RegExp(`(?<=${kind}_)[a-z]+`, 'g')) ?? [];
}
