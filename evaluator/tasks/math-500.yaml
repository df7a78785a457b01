name: math-500
description: Competition problems in seven subjects and five levels, with answers in LaTeX
version: 1
about:
  source: Hendrycks et al., 2021, as sampled by Lightman et al., 2023; HuggingFaceH4/MATH-500
  licence: MIT
  size: 500 problems
  rule: >-
    The final answer is mathematically equal to the target. The benchmark has no single rule:
    simple-evals asks a judge, and lm-eval uses Minerva's match and math-verify.
  check: >-
    No exact proof. Of 200 recorded replies of Qwen 2.5 72B it accepts the 164 that the published
    judge did, and 4 more, such as 30 for 30 degrees. math-verify alone accepts 157.
  differs: Our own wording, with no examples. It asks for the answer in a box.
data: {hub: HuggingFaceH4/MATH-500, split: test}
prepare: evaluator.tasks.math_500:prepare
id: id
cluster: content  # copies of one problem
slices: [subject, level]
prompts:
  step-by-step: {builtin: qa/math-500}
scorers:
  accuracy: {type: math, target: "{{ answer }}"}
