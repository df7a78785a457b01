# Tasks that run code are left out, since a machine without a sandbox would refuse the whole suite.
description: The benchmarks that need no judge, gated data, sandbox or special server
tasks:
  - mmlu-pro
  - math-500
  - aime24
  - aime25
  - bbh
  - mgsm
  - ifeval
  - wmt
  - needle
