# A first sweep. It runs as it is, with no key and no download:
#
#   evaluator run sweep.yaml
#
# Change anything and run it again: only the calls that are new are made.

models:
  # These two read their replies from columns of questions.csv. The replies are made-up samples,
  # not any model's results. Put real models in their place.
  - {name: made-up-a, recorded: "{{ made_up_a }}"}
  - {name: made-up-b, recorded: "{{ made_up_b }}"}
  # - openai/gpt-6-luna  # reads OPENAI_API_KEY from the environment or from .env
  # - local/HuggingFaceTB/SmolLM2-360M-Instruct  # no key; downloads 724 MB once
  # - lab/my-model  # a server of your own, declared under providers

# providers:
#   lab: {api: openai, base_url: "http://127.0.0.1:8000/v1"}

# params: {temperature: 0, max_tokens: 200}
# budget_usd: 1

tasks:
  - name: questions
    data: questions.csv  # model-written samples; put your own rows there
    slices: [topic]  # columns to break the results down by
    prompts:  # {{ question }} is the row's cell in the column "question"
      one-word: "{{ question }} Answer in one word."
      # plain: "{{ question }}"  # a second prompt is compared with the first
    scorers:
      exact: {type: exact, target: "{{ answer }}"}
      mentioned: {type: contains, target: "{{ answer }}"}
  # - {use: gsm8k, limit: 100}  # a built-in task; `evaluator list` shows them all
