/** The codes of the errors of `evercrew eval`, and the reasons for which an eval fails. */
export const EVAL_CODES = {
  bad_baseline: {
    cause: 'The file in `--baseline` is not a baseline that this release can read.',
    remedy: 'Write one with `--save-baseline`, or upgrade Evercrew if a later release wrote it.',
  },
  bad_cases: {
    cause: 'The file in `--cases` has no cases, or a case that does not fit the flow, crew or agent.',
    remedy: 'Mend the case that the message names.',
  },
  below_threshold: {
    cause: "A scorer's mean over the cases is below its `--threshold`.",
    remedy: 'Look at the cases with the lowest scores, which `--out report.html` shows with their outputs.',
  },
  budget_spent: {
    cause: "The eval's budget was spent before every run had ended and been scored.",
    remedy: 'Repeat the command with a higher `--budget`. The eval goes on where it stopped.',
  },
  eval_changed: {
    cause: 'An eval with real effects is unfinished, and its cases, options or code have changed since.',
    remedy: 'Change them back to go on with it, or give `--restart` to make its effects again.',
  },
  eval_running: {
    cause: 'Another process is running the same eval.',
    remedy: 'Wait for that process to end, or stop it.',
  },
  judge_failed: {
    cause: 'The model that grades a rubric gave no usable grade.',
    remedy: 'Mend what the message reports, or choose another model with `--judge`. Then repeat the command.',
  },
  no_judge: {
    cause: 'A rubric has no model, or was called outside `evercrew eval`.',
    remedy: "Give `--judge` or the rubric's `llm`, or set `MODEL`.",
  },
  no_output: {
    cause: 'Every run of the eval failed, so there was nothing to score.',
    remedy: 'Mend the error that the runs report.',
  },
  no_scores: {
    cause: 'A scorer that has a threshold, or every scorer, gave no score to any run.',
    remedy: 'Check that the cases have what the scorer needs, such as an expected value.',
  },
  not_comparable: {
    cause: 'The baseline has no scored case in common with the eval.',
    remedy: 'Save a new baseline from the current cases and scorers.',
  },
  scorer_error: {
    cause: 'A scorer threw, hung, or returned something that is not a score.',
    remedy: 'Mend the scorer and repeat the command. No run is paid for again.',
  },
  worse: {
    cause: "A scorer's mean has fallen from the baseline by more than chance would explain.",
    remedy: 'Undo the change, or accept the fall by saving a new baseline without `--baseline`.',
  },
};
