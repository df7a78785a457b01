name: winogrande
description: 1,267 sentences with a blank that one of two options fills; by likelihood
version: "1"
about:
  source: Sakaguchi et al., WinoGrande; allenai/winogrande
  licence: CC BY
  size: 1,267 sentences of the validation split
  rule: >-
    The rest of the sentence is likelier after the right option. That rest is the same for both, so
    there is no acc_norm. The texts are lm-eval's, with no examples.
data: {hub: allenai/winogrande, config: winogrande_xl, split: validation}
prepare: evaluator.tasks.winogrande:prepare
id: id
cluster: twins
prompts:
  zero-shot: {context: "{{ contexts }}", continuations: ["{{ rest }}"]}
scorers:
  acc: {type: likelihood, target: "{{ label }}", target_is: index}
