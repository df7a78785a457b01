# An agent that answers questions about orders by calling Python tools. It runs with no key:
#
#   evaluator run sweep.yaml
#   evaluator show runs/sweep --wrong   # each turn, tool call and result

models:
  # These two are not models: stand_in.py plays them. Put real ones in their place.
  - stand-in/careful
  - stand-in/hasty
  # - anthropic/claude-haiku-4-5  # reads ANTHROPIC_API_KEY from the environment or from .env

providers:
  stand-in: {script: "stand_in.py:reply"}

tasks:
  - name: orders
    data: questions.csv  # model-written samples
    tools: ["tools.py:look_up_order", "tools.py:price_of"]
    max_turns: 5
    prompts:
      plain: "{{ question }} Use the tools, and end with the number."
    scorers:
      total: {type: number, target: "{{ answer }}"}
      checked-price: {type: python, function: "scorers.py:checked_price"}
