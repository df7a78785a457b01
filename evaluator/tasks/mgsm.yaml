name: mgsm
description: The same grade-school word problems in 11 languages
version: 1
about:
  source: >-
    Shi et al., 2022; juletxara/mgsm, 11 configs. A local file names each row's in `language`.
  licence: CC BY 4.0
  size: 2,750 questions, which are 250 problems in each language
  rule: >-
    The last number after the language's last word for "Answer", without commas or sign, as in
    simple-evals
  check: >-
    On 200 recorded English replies of Qwen 2.5 72B, it gives the stored grade of every one: 193
    are right. The other languages have no proof.
  differs: Our own wording, which is model-written in each language
data:
  hub: juletxara/mgsm
  split: test
  config: [bn, de, en, es, fr, ja, ru, sw, te, th, zh]
  config_column: language
prepare: evaluator.tasks.mgsm:prepare
id: id
cluster: translations  # of one problem
slices: [language]
prompts:
  step-by-step: {builtin: qa/mgsm}
scorers:
  accuracy: {type: python, function: "evaluator.tasks.mgsm:is_right", range: [0, 1]}
  # The number that the reply gives as its answer, with its sign, even without the word for "Answer".
  stated: {type: number, target: "{{ answer }}"}
