name: gpqa
description: GPQA Diamond, graduate-level science questions with four options; gated
version: 1
about:
  source: >-
    Rein et al., 2023; Idavidrein/gpqa, config gpqa_diamond. Accept its terms on the Hub, and set
    HF_TOKEN.
  licence: CC BY 4.0. Its terms forbid showing examples online, so the task is private.
  size: 198 questions, each asked in 4 orders of its options
  rule: The letter after the first "Answer:", as in simple-evals
  differs: >-
    Our own wording. The reference draws its four orders at random; ours put the right option at
    each letter once.
private: true
data: {hub: Idavidrein/gpqa, config: gpqa_diamond, split: train}
prepare: evaluator.tasks.gpqa:prepare
id: id
cluster: content  # one question in its four orders, which are the reference's four repeats
slices: [domain]
prompts:
  step-by-step: {builtin: qa/gpqa}
scorers:
  accuracy:
    type: exact
    strict: true
    target: "{{ answer }}"
    extract: {regex: '(?is)\A.*?answer[ \t]*:[ \t]*\$?([A-D])'}
  # The option that the reply chooses. It also reads "**Answer:** B" and "The answer is (B)".
  stated: {type: choice, options: "{{ options }}", target: "{{ answer }}", target_is: letter}
