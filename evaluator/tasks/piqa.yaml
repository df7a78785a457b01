name: piqa
description: 1,838 physical goals, each with two ways to reach it; by likelihood
version: "1"
about:
  source: Bisk et al., Physical Interaction Question Answering; baber/piqa
  licence: AFL-3.0
  size: 1,838 goals of the validation split
  rule: >-
    The right one of the solutions is the likeliest. acc_norm divides each log-likelihood by the
    characters of its text. The texts are lm-eval's, with no examples.
  check: >-
    No published result. On log-likelihoods that we computed with SmolLM2-135M-Instruct for the
    first 30 goals, acc and acc_norm are both 21.
data: {hub: baber/piqa, split: validation}
prompts:
  zero-shot:
    context: "Question: {{ goal }}\nAnswer:"
    continuations: ["{{ sol1 }}", "{{ sol2 }}"]
scorers:
  acc: {type: likelihood, target: "{{ label }}", target_is: index}
  acc_norm: {type: likelihood, target: "{{ label }}", target_is: index, normalize: characters}
