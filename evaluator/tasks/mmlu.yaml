# Massive Multitask Language Understanding (Hendrycks et al.; MIT).
# The model writes its choice, so scores differ from those read off the letters' probabilities.
name: mmlu
description: 14,042 four-way multiple-choice questions in 57 subjects
data: {hub: cais/mmlu, config: all, split: test}
prepare: evaluator.tasks.mmlu:prepare
id: id
cluster: content  # copies of one question
# slices: [subject]
prompts:
  zero-shot: {builtin: qa/mmlu}
scorers:
  accuracy: {type: choice, options: "{{ choices }}", target: "{{ answer }}", target_is: text}
