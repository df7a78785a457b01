name: gsm8k
description: 1,319 grade-school word problems, each with a number as its answer
version: 1
about:
  source: Cobbe et al., 2021, and their problem writers; openai/gsm8k, split test
  licence: MIT
  size: 1,319 problems
  rule: The number that the reply gives as its answer equals the target.
  differs: Our own wording, with no examples. The reference reads only a number after "####".
data: {hub: openai/gsm8k, config: main, split: test}
prepare: evaluator.tasks.gsm8k:prepare
id: id
prompts:
  step-by-step: {builtin: qa/gsm8k}  # leave room for the working: some hundreds of tokens
scorers:
  accuracy: {type: number, target: "{{ answer }}"}
