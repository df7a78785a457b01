name: twins
description: 60 model-written Winograd-style sentences, 10 of them in Chinese; needs no download
version: 1
about:
  source: Model-written and model-labelled for the demo. It is not a benchmark.
  licence: That of this package
  size: 60 sentences, in 30 pairs
  rule: The candidate that the reply chooses is the right one.
data: twins.jsonl
id: id
cluster: schema  # two sentences that differ in a word or two, and so in their answer
slices: [language]
prompts:
  zero-shot: {builtin: wsc/zero-shot}
  few-shot: {builtin: wsc/few-shot}
scorers:
  accuracy: {type: choice, options: "{{ options }}", target: "{{ answer }}"}
