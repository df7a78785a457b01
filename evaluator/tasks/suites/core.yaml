# Left out: mmmu-pro, which needs a model that sees, and bfcl, whose data is not on the Hub.
description: The benchmarks that need no judge, gated data or special server
tasks:
  - mmlu-pro
  - math-500
  - aime24
  - aime25
  - bbh
  - mgsm
  - ifeval
  - humaneval
  - mbpp
  - wmt
  - needle
