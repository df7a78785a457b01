name: wsc273
description: Which of two candidates a pronoun refers to, in 273 Winograd sentences
version: 1
about:
  source: Levesque, Davis and Morgenstern, 2012; lighteval/winograd_wsc, config wsc273
  licence: CC BY 4.0
  size: 273 sentences
  rule: The candidate that the reply chooses is the right one.
  differs: >-
    The model writes its choice. Most published figures compare the likelihoods of two sentences.
data: {hub: lighteval/winograd_wsc, config: wsc273, split: test}
prepare: evaluator.tasks.wsc:prepare
id: id
cluster: schema  # 136 sets of near-identical twins
prompts:
  zero-shot: {builtin: wsc/zero-shot}
  few-shot: {builtin: wsc/few-shot}
scorers:
  accuracy: {type: choice, options: "{{ options }}", target: "{{ answer }}"}
  # The common lenient rule, for comparison. It also accepts a reply that repeats the question.
  substring: {type: contains, target: "{{ answer }}"}
  # The share of schemas with every twin right. Chance is about 25%.
  schemas: {type: choice, options: "{{ options }}", target: "{{ answer }}", aggregate: all}
