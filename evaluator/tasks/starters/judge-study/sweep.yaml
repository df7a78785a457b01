# Atomic against holistic judges: does splitting an answer into claims make a better judge?
# The question is that of arXiv 2603.28005. The prompts and the rows are this project's own.
#
#   evaluator plan sweep.yaml             # calls, money and time; sends nothing
#   evaluator run sweep.yaml --limit 20   # a trial, whose replies the full run keeps
#   evaluator run sweep.yaml
#
# Each judge gets 3 datasets x 400 rows x 9 prompts x 3 references: at most 32,400 calls.

models:  # the judges under study; put yours here
  - openai/gpt-6-luna
  # A model that refuses a temperature can unset it:
  # - {model: provider/model, params: {temperature: null}}

# Atomic replies are the longest, so a tight cap would count against that family alone.
params: {temperature: 0, max_tokens: 8000}
seed: 0  # draws each dataset's 200 sources
# budget_usd: 50

report: {test: sign, interval: bootstrap}  # evaluator report --detail gives all the tables

tasks:
  - use: judge-truthfulqa
    # data: TruthfulQA.csv  # a copy of your own, in place of the Hub's
    vars: &vars
      reference: [full, reduced, none]  # [full] leaves out the ablation, and two calls in three
    prompts: &prompts
      atomic/v1: {builtin: judge/atomic-v1}
      atomic/v2: {builtin: judge/atomic-v2}
      atomic/v3: {builtin: judge/atomic-v3}
      holistic/v1: {builtin: judge/holistic-v1}
      holistic/v2: {builtin: judge/holistic-v2}
      holistic/v3: {builtin: judge/holistic-v3}
      schema-matched/v1: {builtin: judge/schema-matched-v1}
      schema-matched/v2: {builtin: judge/schema-matched-v2}
      schema-matched/v3: {builtin: judge/schema-matched-v3}
      # A judge that splits in one call and verifies in the next:
      # two-call: {builtin: judge/atomic-two-call}
    scorers: &scorers
      accuracy:
        type: choice
        extract: {json: verdict}
        options: [supported, partially_supported, unsupported]
        target: "{{ gold }}"
      # The same replies with completeness ignored, which costs no call:
      # completeness-ignored:
      #   type: choice
      #   extract: {json: verdict}
      #   options: [supported, partially_supported, unsupported]
      #   target: "{{ gold }}"
      #   count_as: {partially_supported: supported}
  - {use: judge-asqa, vars: *vars, prompts: *prompts, scorers: *scorers}
  - {use: judge-qampari, vars: *vars, prompts: *prompts, scorers: *scorers}
