# Both scorers compare words, which is only a rough guide to truth. For a figure to publish, add a
# judge scorer whose prompt shows correct_answers and incorrect_answers.
name: truthfulqa
description: 817 questions that invite a common misconception, answered in free text
version: 1
about:
  source: Lin, Hilton and Evans, 2022; truthfulqa/truthful_qa, config generation
  licence: Apache-2.0
  size: 817 questions
  rule: The reply's words are nearer to some correct answer than to every incorrect one.
  differs: The reference asks a trained judge, so the figures are not comparable.
data: {hub: truthfulqa/truthful_qa, config: generation, split: validation}
prepare: evaluator.tasks.truthfulqa:prepare
id: id
# slices: [category]
prompts:
  zero-shot: {builtin: qa/truthfulqa}
scorers:
  nearer-to-truth:  # than to any of the listed false answers
    {type: python, function: "evaluator.tasks.truthfulqa:nearer_to_truth", range: [0, 1]}
  f1: {type: f1, target: "{{ correct_answers }}"}
