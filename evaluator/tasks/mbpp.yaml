name: mbpp
description: Short Python functions to write from a sentence, checked by running tests
version: "1"
about:
  source: Austin et al., 2021; google-research-datasets/mbpp, the sanitized test split
  licence: CC BY 4.0
  size: 257 problems
  rule: >-
    The reply's first Python block passes every assert within 3 seconds, in a sandbox. The mean
    over repeats is pass@1.
  check: >-
    On 257 recorded replies of Qwen 2.5 72B, it gives the stored grade of every one: 224 pass.
    One of them fails by time, on problem 123, whose own solution also takes seconds.
  differs: >-
    The reference shows three worked examples. Ours shows none. Both show the tests. Time spent
    waiting for a busy processor does not count.
data: {hub: google-research-datasets/mbpp, config: sanitized, split: test}
prepare: evaluator.tasks.mbpp:prepare
id: id
prompts:
  function: {builtin: code/mbpp}
scorers:
  accuracy:
    type: code
    timeout: 3
    tests: &tests |
      {{ stub }}
      {{ code }}
      {{ test }}
    extract: {regex: '(?s)\A(?:.*?(```python\n.*?\n```).*|.*)'}  # the first block, or else all
  # All the reply's blocks together, so that a correction counts. The same code runs only once.
  all_blocks: {type: code, timeout: 3, tests: *tests}
