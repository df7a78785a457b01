# Your own application in place of a model. This runs as it is, with no key:
#
#   evaluator run sweep.yaml
#
# Edit app.py and run it again: the functions are called anew.

models:
  - {name: best-match, function: "app.py:answer", concurrency: 2, timeout: 60}
  - {name: first-match, function: "app.py:answer_from_first"}
  # - name: service  # the same over HTTP
  #   http:
  #     url: http://127.0.0.1:8000/ask
  #     headers: {Authorization: "Bearer ${APP_TOKEN}"}  # from the environment or from .env
  #     body: {question: "{{ prompt }}"}
  #     reply: data.answer  # where the text is in the JSON response

tasks:
  - name: help-desk
    data: questions.csv  # model-written samples; put your own rows there
    prompts:
      plain: "{{ question }}"
    scorers:
      correct: {type: contains, target: "{{ answer }}"}
      retrieved: {type: python, function: "scorers.py:retrieved", range: [0, 1]}
