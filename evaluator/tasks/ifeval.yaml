# A row is one instruction, and a cluster is one prompt, which is asked once. So the figures by
# instruction are over all instructions, and their intervals allow for those that share a reply.
name: ifeval
description: 541 prompts with instructions that a program can check, such as "use no commas"
version: "1"
about:
  source: Zhou et al., Instruction-Following Evaluation for Large Language Models; google/IFEval
  licence: Apache-2.0
  size: 541 prompts with 834 instructions. Each instruction is a row, and each prompt one call.
  rule: >-
    The reply follows all its prompt's instructions, by the checkers of their 25 kinds. The loose
    scorers also try it without its first line, its last line and its asterisks.
  check: >-
    GPT-4o and Llama 3.1 8B (lightblue-tech/M-IFEval): every instruction's strict and loose grade,
    except on three prompts where the reference is random. It gives 455 and 390 prompts, strictly.
  differs: >-
    Nothing is random: the language detector is seeded, and "#" and "!" are counted where the
    reference counts a random letter. Sentences are split by Punkt without its trained model, so an
    abbreviation can end one. Reasoning blocks are removed first.
data: {hub: google/IFEval, split: train}
prepare: evaluator.tasks.ifeval:prepare
id: id
cluster: key
slices: [category]
prompts:
  plain: "{{ prompt }}"
scorers:
  prompt-strict:
    {type: python, function: "evaluator.tasks.ifeval:strict_prompt", range: [0, 1], aggregate: all}
  instruction-strict:
    {type: python, function: "evaluator.tasks.ifeval:strict_instruction", range: [0, 1]}
  prompt-loose:
    {type: python, function: "evaluator.tasks.ifeval:loose_prompt", range: [0, 1], aggregate: all}
  instruction-loose:
    {type: python, function: "evaluator.tasks.ifeval:loose_instruction", range: [0, 1]}
