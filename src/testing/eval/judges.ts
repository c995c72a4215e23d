// Makes each call of a judge a run of its own, so that it has a receipt, counts towards the budget and is retried like
// any model call. The run's id is a digest of what is asked, so a resumed eval finds the grade and does not pay again.

import { z } from 'zod';
import { refuseOperation } from '../../activities/operation-context.js';
import { checkPayloadSize } from '../../client/input-limits.js';
import { startRun } from '../../client/start-run.js';
import { agent } from '../../define/agent.js';
import type { RunFacts } from '../../define/call-context.js';
import { buildCatalogue } from '../../define/compile/catalogue.js';
import { flow } from '../../define/flow.js';
import type { Project } from '../../define/project.js';
import { EvercrewError } from '../../errors.js';
import type { Llm } from '../../models/model-types.js';
import { formatModelName } from '../../models/resolve-model.js';
import { awaitRun, findRun, type RunWatch } from './await-run.js';
import { digestJson } from './eval-case.js';

const JUDGE_FLOW = 'evercrew.judge';
const ID_PREFIX = 'judge-';
const gradeSchema = z.object({ reason: z.string(), grade: z.int().min(1).max(5) });

export class Judges {
  /** By the id of the judge's run. A model may be an object, so it cannot be part of that run's input. */
  readonly #asked = new Map<string, { llm: Llm; judged: RunFacts }>();

  /** `model` overrides the model of every rubric. */
  constructor(private readonly model: string | undefined) {}

  addTo(project: Project): Project {
    const judge = agent({
      role: 'Judge',
      goal: 'Grade outputs by a rubric.',
      backstory: 'You are strict, fair and brief.',
      llm: ({ run }) => this.#requireAsked(run.id).llm,
    });
    const judging = flow({ name: JUDGE_FLOW, input: z.object({ prompt: z.string() }) })
      .agent('grade', { agent: judge, prompt: ({ input }) => input.prompt, output: gradeSchema })
      .end('graded', { on: 'grade', output: ({ payload }) => payload.output });
    return {
      ...project,
      catalogue: new Map([...project.catalogue, ...buildCatalogue([judging])]),
      // The project's function knows nothing of a judge's input, so it is asked about the run that is judged.
      ...(project.context && {
        context: (run: RunFacts) =>
          project.context?.(run.id.startsWith(ID_PREFIX) ? this.#requireAsked(run.id).judged : run) as never,
      }),
    };
  }

  async ask(
    watch: RunWatch,
    judged: RunFacts,
    prompt: string,
    ownLlm: Llm | undefined,
  ): Promise<{ score: number; reason: string }> {
    const llm = this.model ?? ownLlm ?? process.env.MODEL?.trim();
    if (!llm)
      throw new EvercrewError('no_judge', "The rubric has no model. Give --judge or the rubric's llm, or set MODEL.");
    checkPayloadSize('input', prompt, "judge's prompt");
    const id = await chooseId(watch, `${ID_PREFIX}${digestJson([judged.id, prompt, formatModelName(llm)])}`);
    this.#asked.set(id, { llm, judged });
    await startRun(
      watch.context,
      { name: JUDGE_FLOW, input: { prompt }, start: { version: 1, tenant: judged.tenant } },
      id,
    );
    const { error, output } = await awaitRun(watch, id);
    if (error) throw new EvercrewError('judge_failed', `The judge failed: ${error.message}`);
    const { grade, reason } = gradeSchema.parse(output);
    return { score: (grade - 1) / 4, reason };
  }

  /** After a restart, a judge's run waits until a scorer asks for it again. That of a changed rubric never goes on. */
  #requireAsked(id: string): { llm: Llm; judged: RunFacts } {
    return this.#asked.get(id) ?? refuseOperation('No scorer has asked for this grade yet.');
  }
}

/** Passes over the runs that have failed, since the cause, such as a missing key, may have been mended. */
async function chooseId({ context }: RunWatch, prefix: string): Promise<string> {
  for (let attempt = 1; ; attempt++) {
    const { ended = 'completed' } = (await findRun(context, `${prefix}-${attempt}`)) ?? {};
    if (ended === 'completed') return `${prefix}-${attempt}`;
  }
}
