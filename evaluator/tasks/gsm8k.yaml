# Grade School Math 8K (Cobbe et al. and their problem writers; MIT).
name: gsm8k
description: 1,319 grade-school word problems, each with a number as its answer
data: {hub: openai/gsm8k, config: main, split: test}
prepare: evaluator.tasks.gsm8k:prepare
id: id
prompts:
  step-by-step: {builtin: qa/gsm8k}  # leave room for the working: some hundreds of tokens
scorers:
  accuracy: {type: number, target: "{{ answer }}"}
