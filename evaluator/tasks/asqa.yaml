# Answer Summaries for Questions which are Ambiguous (Stelmakh et al. and crowd workers; Apache-2.0).
name: asqa
description: 948 ambiguous questions, whose answer must cover every reading; closed book
data: {hub: din0s/asqa, split: dev}
prepare: evaluator.tasks.asqa:prepare
id: id
prompts:
  zero-shot: {builtin: qa/asqa}
scorers:
  # The share of the readings whose short answer the reply names.
  recall: {type: recall, target: "{{ short_answers }}"}
