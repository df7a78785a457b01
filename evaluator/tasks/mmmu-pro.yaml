name: mmmu-pro
description: 1,730 college questions about images, with up to ten options, in 30 subjects
version: "1"
about:
  source: Yue et al., MMMU-Pro; MMMU/MMMU_Pro. Its config `vision` works as the data too.
  licence: Apache-2.0
  size: 1,730 questions
  rule: >-
    The only option's letter after the last "Answer:". Failing that, a letter in brackets, before a
    space or before a full stop, and then an option's text.
  check: GPT-4o with reasoning (MMMU-Benchmark/MMMU), every letter read. 952 are right.
  differs: >-
    An unread reply is wrong, where the reference guesses. Each image stands where it is first
    named, and not after the text. The instruction is in our own words. Published overall scores
    are the mean of this config and `vision`.
data: {hub: MMMU/MMMU_Pro, config: standard (10 options), split: test}
prepare: evaluator.tasks.mmmu_pro:prepare
id: id
slices: [subject]
let:
  instruction: |-


    Work out which option is right, step by step. Finish with a line of the form "Answer: <letter>".
prompts:
  # `parts` has the question, the options and the images, in their order.
  step-by-step: {messages: "{{ [{'role': 'user', 'content': parts + [instruction]}] }}"}
scorers:
  accuracy: {type: python, function: "evaluator.tasks.mmmu_pro:is_right", range: [0, 1]}
  # It takes no stray capital for an answer.
  stated: {type: choice, options: "{{ choices }}", target: "{{ answer }}", target_is: letter}
