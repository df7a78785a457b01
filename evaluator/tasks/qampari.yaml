name: qampari
description: 1,000 questions that each have a list of answers; closed book
version: 1
about:
  source: >-
    Amouyal et al., 2022, and crowd workers; momo4382/QAMPARI, which is not the authors' own copy
  licence: CC0
  size: 1,000 questions
  rule: The share of the answers that the reply names
  differs: Our own wording, with no passages. The reference also counts precision.
data: {hub: momo4382/QAMPARI, split: validation}
prepare: evaluator.tasks.qampari:prepare
id: id
prompts:
  zero-shot: {builtin: qa/qampari}
scorers:
  # The share of the answers that the reply names. Wrong answers beside them cost nothing.
  recall: {type: recall, target: "{{ answers }}"}
