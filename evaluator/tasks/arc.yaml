name: arc
description: 1,172 school science questions, the Challenge set; by likelihood
version: "1"
about:
  source: Clark et al., the AI2 Reasoning Challenge; allenai/ai2_arc. ARC-Easy works as the data too.
  licence: CC BY-SA 4.0
  size: 1,172 questions of ARC-Challenge's test split
  rule: >-
    The right one of the choices is the likeliest. acc_norm divides each log-likelihood by the
    characters of its text. The texts are those of lm-eval's arc_challenge, with no examples.
data: {hub: allenai/ai2_arc, config: ARC-Challenge, split: test}
id: id
let:
  # Some questions number their choices, and others letter them.
  right: "{{ choices.label.index(answerKey | string) }}"
prompts:
  zero-shot: {context: "Question: {{ question }}\nAnswer:", continuations: "{{ choices.text }}"}
scorers:
  acc: {type: likelihood, target: "{{ right }}", target_is: index}
  acc_norm: {type: likelihood, target: "{{ right }}", target_is: index, normalize: characters}
