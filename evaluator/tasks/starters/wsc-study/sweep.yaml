# Pronoun resolution on WSC273: do four worked examples help?
#
#   evaluator plan sweep.yaml   # calls, money and time; sends nothing
#   evaluator run sweep.yaml
#
# Each model gets 273 sentences x 2 prompts x 3 repeats: 1,638 calls.

models:  # put yours here
  - openai/gpt-6-luna
  # - local/HuggingFaceTB/SmolLM2-360M-Instruct  # no key; expect chance
  # A model that refuses some of the parameters below can unset them:
  # - {model: provider/model, params: {temperature: null, stop: null, max_tokens: 2000}}

params: {temperature: 0, max_tokens: 200, stop: ["\n"]}
repeats: 3  # hosted models vary even at temperature 0
# budget_usd: 5

# providers:
#   openai: {rpm: 60}  # your account's limit

tasks:
  - use: wsc273
    # data: wsc273.jsonl  # a copy of your own, in place of the Hub's
