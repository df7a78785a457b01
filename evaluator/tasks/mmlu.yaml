name: mmlu
description: 14,042 four-way multiple-choice questions in 57 subjects
version: 1
about:
  source: Hendrycks et al., 2021; cais/mmlu, split test
  licence: MIT
  size: 14,042 questions
  rule: The option that the reply chooses is the right one.
  differs: >-
    The model writes its choice, with no examples. The reference shows five, and compares the
    letters' probabilities.
data: {hub: cais/mmlu, config: all, split: test}
prepare: evaluator.tasks.mmlu:prepare
id: id
cluster: content  # copies of one question
# slices: [subject]
prompts:
  zero-shot: {builtin: qa/mmlu}
scorers:
  accuracy: {type: choice, options: "{{ choices }}", target: "{{ answer }}", target_is: text}
