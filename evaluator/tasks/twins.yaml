# The demo's task. Its sentences are model-written and model-labelled: it is not a benchmark.
name: twins
description: 60 model-written Winograd-style sentences, 10 of them in Chinese; needs no download
data: twins.jsonl
id: id
cluster: schema  # two sentences that differ in a word or two, and so in their answer
slices: [language]
prompts:
  zero-shot: {builtin: wsc/zero-shot}
  few-shot: {builtin: wsc/few-shot}
scorers:
  accuracy: {type: choice, options: "{{ options }}", target: "{{ answer }}"}
