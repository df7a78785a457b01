name: simpleqa
description: Short questions of fact, each with one answer; needs a judge, which --judge sets
version: 1
about:
  source: Wei et al., 2024; lighteval/SimpleQA
  licence: MIT
  size: 4,326 questions
  rule: >-
    A judge's first letter: A for correct, B for incorrect, C for not attempted. It gives the share
    that is correct, the share not attempted, and F, the harmonic mean of the share correct and the
    share correct among those attempted. The judge is openai/gpt-4.1. For another, pass
    `--judge PROVIDER/MODEL`, or write `{use: simpleqa, judge: PROVIDER/MODEL}`.
  check: >-
    No proof of the judge's prompt. From a judge's 80 recorded letters it gives the stored grades:
    4 correct, 32 incorrect and 44 not attempted.
  differs: >-
    The judge's prompt is our own, and shorter. A judge that gives no letter is asked again and
    then fails the row, where the reference takes it as not attempted.
data: {hub: lighteval/SimpleQA, split: test}
prepare: evaluator.tasks.simpleqa:prepare
id: id
cluster: content  # copies of one question
slices: [topic]
headline: correct
prompts:
  plain: "{{ problem }}"
scorers:
  correct:
    type: judge
    model: openai/gpt-4.1
    prompt: {builtin: judge/simpleqa}
    labels: {A: 1, B: 0, C: 0}
    not_attempted: C
    metrics: [not_attempted, f_score]
    extract: {regex: '(?s)\A.*?\b([ABC])\b'}
