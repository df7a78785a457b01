# QAMPARI (Amouyal et al. and crowd workers; CC0). The copy on the Hub is not the authors' own.
name: qampari
description: 1,000 questions that each have a list of answers; closed book
data: {hub: momo4382/QAMPARI, split: validation}
prepare: evaluator.tasks.qampari:prepare
id: id
prompts:
  zero-shot: {builtin: qa/qampari}
scorers:
  # The share of the answers that the reply names. Wrong answers beside them cost nothing.
  recall: {type: recall, target: "{{ answers }}"}
