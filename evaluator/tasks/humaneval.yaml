name: humaneval
description: Python functions to write from their docstrings, checked by running tests
version: "1"
about:
  source: Chen et al., 2021; openai/openai_humaneval
  licence: MIT
  size: 164 problems
  rule: >-
    The problem's prompt, the reply's first Python block, the tests and `check(entry_point)` run
    without an error within 3 seconds, in a sandbox. The mean over repeats is pass@1.
  check: >-
    On 164 recorded replies of Qwen 2.5 72B, it gives the stored grade of every one: 145 pass.
  differs: >-
    The reference gives a base model the bare prompt. Ours asks a chat model for the whole
    function. Time spent waiting for a busy processor does not count.
data: {hub: openai/openai_humaneval, split: test}
prepare: evaluator.tasks.humaneval:prepare
id: id
prompts:
  function: {builtin: code/humaneval}
scorers:
  accuracy:
    type: code
    timeout: 3
    tests: &tests |
      {{ prompt }}
      {{ code }}
      {{ test }}
      check({{ entry_point }})
    extract: {regex: '(?s)\A(?:.*?(```python\n.*?\n```).*|.*)'}  # the first block, or else all
  # All the reply's blocks together, so that a correction counts. The same code runs only once.
  all_blocks: {type: code, timeout: 3, tests: *tests}
