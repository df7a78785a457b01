name: wmt
description: News translation from English into German, or any pair of your data, by BLEU and chrF
version: 1
about:
  source: >-
    The WMT 2016 news task; wmt/wmt16, config de-en, which downloads its training set too. Other
    data has `translation`, or `source`, `reference` and a `pair` such as en-zh. For the direction
    into English, set `prepare: evaluator.tasks.wmt:into_english`.
  licence: No formal licence; for research
  size: 2,999 sentences
  rule: BLEU and chrF of the whole set, as sacrebleu gives them, with its tokenizer for the language
  check: >-
    On 2,037 recorded sentences of WMT 2022, it gives the published BLEU and chrF of Online-B into
    German (38.37, 64.64) and of Online-W into Chinese (44.80, 41.09).
  differs: There is no reference prompt. The whole reply is taken as the translation.
data: {hub: wmt/wmt16, config: de-en, split: test}
prepare: evaluator.tasks.wmt:from_english
id: id
cluster: content  # copies of one sentence
slices: [pair]
prompts:
  zero-shot: {builtin: qa/wmt}
scorers:
  bleu: {type: bleu, target: "{{ [reference] }}", tokenize: "{{ tokenizer }}"}
  chrf: {type: chrf, target: "{{ [reference] }}"}
