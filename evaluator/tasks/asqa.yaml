name: asqa
description: 948 ambiguous questions, whose answer must cover every reading; closed book
version: 1
about:
  source: Stelmakh et al., 2022, and crowd workers; din0s/asqa, split dev
  licence: Apache-2.0
  size: 948 questions
  rule: The share of the question's readings whose short answer the reply names
  differs: >-
    Our own wording, with no passages. The reference also reports ROUGE and a reader model's F1.
data: {hub: din0s/asqa, split: dev}
prepare: evaluator.tasks.asqa:prepare
id: id
prompts:
  zero-shot: {builtin: qa/asqa}
scorers:
  # The share of the readings whose short answer the reply names.
  recall: {type: recall, target: "{{ short_answers }}"}
