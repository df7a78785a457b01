# Four checkpoints of a base model, scored by likelihood and drawn as a curve. It runs with no key:
#
#   evaluator run sweep.yaml
#   evaluator show runs/sweep --wrong   # each option's log-likelihood

models:
  # These are not models: stand_in.py plays them, so their scores mean nothing.
  - {model: lab/step-1000, name: step-1000, step: 1000}
  - {model: lab/step-2000, name: step-2000, step: 2000}
  - {model: lab/step-4000, name: step-4000, step: 4000}
  - {model: lab/step-8000, name: step-8000, step: 8000}
  # - {model: local/./checkpoints/step-8000-f16.gguf, name: step-8000, step: 8000}

providers:
  # For your own vLLM or llama.cpp server: {base_url: "http://127.0.0.1:8000/v1"}
  lab: {script: "stand_in.py:reply"}

tasks:
  - name: choose
    data: facts.csv  # model-written samples
    prompts:
      # The model writes nothing: it gives each option's log-likelihood after the context.
      rank: {context: "{{ start }}", continuations: "{{ options.split(';') }}"}
    scorers:
      acc: {type: likelihood, target: "{{ answer }}"}
      acc_norm: {type: likelihood, target: "{{ answer }}", normalize: characters}

  - name: write
    data: facts.csv
    params: {temperature: 0, max_tokens: 8, stop: ["\n", "."]}
    prompts:
      # The model continues the text, with no chat template around it.
      raw: {completion: "{{ start }}"}
    scorers:
      exact: {type: exact, target: "{{ answer }}"}
