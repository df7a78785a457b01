name: needle
description: Finding one code in a long text, by the text's length and the code's depth in it
version: 1
about:
  source: >-
    Generated, after the needle tasks of RULER (Hsieh et al., 2024). For other lengths, give
    `--data` a table with the column `tokens`.
  licence: That of this package
  size: 100 texts, 25 each of about 4,000, 8,000, 16,000 and 32,000 tokens; 1.5 million in all
  rule: The reply contains the code, as in RULER
  differs: >-
    The text is our own, with three other codes in it. A token is taken to be four characters, so
    that every model reads the same text. The figure is not comparable with RULER's.
data: needle.csv
prepare: evaluator.tasks.needle:prepare
id: id
slices: [tokens, depth]
prompts:
  plain: {builtin: qa/needle}
scorers:
  recall: {type: recall, target: "{{ [code] }}"}
  # The number that the reply gives as its answer. Listing every code in the text earns nothing.
  stated: {type: number, target: "{{ code }}"}
