name: aime25
description: The American Invitational Mathematics Examination of 2025, papers I and II
version: 1
about:
  source: The Mathematical Association of America; math-ai/aime25
  licence: The problems are the MAA's copyright.
  size: 30 problems, each asked 8 times
  rule: The last box holds the right integer, from 0 to 999. The figure is the mean over repeats.
  differs: There is no reference prompt, and published figures average from 1 to 64 repeats.
data: {hub: math-ai/aime25, split: test}
prepare: evaluator.tasks.aime:prepare
id: id
cluster: content  # copies of one problem
repeats: 8  # these differ only at a temperature above 0
prompts:
  step-by-step: {builtin: qa/aime}
scorers:
  accuracy:
    type: exact
    strict: true
    target: "{{ answer }}"
    metrics: [majority]
    extract:
      regex: |
        (?x) \A (?> (?s:.*) \\boxed \s* \{ )        # the last box
        \s* (?: \\(?:text|math)[a-z]* \{ \s* )?     # as in \textbf{073}
        0* ([0-9]{1,3}) [\s.]* \}
  # The answer that the reply states, with or without a box, in any equal form.
  stated: {type: math, target: "{{ answer }}"}
