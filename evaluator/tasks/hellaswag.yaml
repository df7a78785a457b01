name: hellaswag
description: 10,042 everyday scenes, each with four endings; by likelihood
version: "1"
about:
  source: Zellers et al., HellaSwag; Rowan/hellaswag
  licence: MIT
  size: 10,042 contexts of the validation split
  rule: >-
    The right one of the endings is the likeliest. acc_norm divides each log-likelihood by the
    characters of its text. The texts are lm-eval's, with no examples.
data: {hub: Rowan/hellaswag, split: validation}
prepare: evaluator.tasks.hellaswag:prepare
id: id
cluster: source_id  # the video or article
slices: [split_type]
prompts:
  zero-shot: {context: "{{ context }}", continuations: "{{ endings }}"}
scorers:
  acc: {type: likelihood, target: "{{ label }}", target_is: index}
  acc_norm: {type: likelihood, target: "{{ label }}", target_is: index, normalize: characters}
