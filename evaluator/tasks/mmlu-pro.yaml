name: mmlu-pro
description: Hard multiple-choice questions with up to ten options, in 14 fields
version: 1
about:
  source: Wang et al., 2024; TIGER-Lab/MMLU-Pro, split test
  licence: MIT
  size: 12,032 questions
  rule: >-
    The letter after the first "answer is"; or else after "Answer:"; or else the last lone letter
    from A to J. A reply with none is wrong, where the reference guesses.
  check: >-
    On 12,012 recorded replies of Gemini 1.5 Flash 002, it reads the same letter as the reference
    in every one: 7,699 are right and 71 have none.
  differs: >-
    Our own wording, with no examples. For the reference's five of the question's field, add
    `examples: {data: {hub: TIGER-Lab/MMLU-Pro, split: validation}, count: 70}`.
data: {hub: TIGER-Lab/MMLU-Pro, split: test}
prepare: evaluator.tasks.mmlu_pro:prepare
id: id
cluster: content  # copies of one question
slices: [category]
prompts:
  step-by-step: {builtin: qa/mmlu-pro}
scorers:
  accuracy:
    type: exact
    strict: true
    target: "{{ answer }}"
    extract:
      regex: |
        (?xm) \A (?: (?s:.*?) answer\ is\ \(? ([A-J])
                   | (?s:.*?) ^.* [aA]nswer: \s* ([A-J])  # the last, in the first line with one
                   | (?s:.*) (?<![\pL\pN_]) ([A-J]) (?![\pL\pN_]) )  # \b would take H in H₂
  # The option that the reply chooses. It follows corrections, and takes no "I" for an answer.
  stated: {type: choice, options: "{{ options }}", target: "{{ answer }}", target_is: letter}
