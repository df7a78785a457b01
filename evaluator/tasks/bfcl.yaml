name: bfcl
description: 1,240 requests that need one function call, several or none; needs a git clone
version: "1"
about:
  source: >-
    Patil et al., the Berkeley Function Calling Leaderboard. Clone github.com/ShishirPatil/gorilla,
    check out 6ea57973, and give that folder as the data. One file of questions works too, with
    possible_answer/ beside it or with `ground_truth` in its rows.
  licence: Apache-2.0
  size: >-
    1,240 questions: simple Python, multiple, parallel, parallel multiple and irrelevance. A live
    category is read only if its file is given. Java, JavaScript and several turns are not checked.
  rule: >-
    The calls match the right ones in any order: names, required parameters, types, and each value
    among those accepted, ignoring case, spaces and some punctuation. Irrelevance needs no call.
  check: >-
    Qwen 1.5B on 840 questions of version 3 (0xayman/llm-berkeley-fc-eval): every grade. Simple 320
    of 400, parallel 140 of 200, irrelevance 152 of 240.
  differs: >-
    The figure is a mean over questions, so compare the slices with the leaderboard's columns. The
    functions' descriptions get no notes on Python or floats. A reply without tool calls is read as
    calls in Python, as version 3 reads a prompted model's, but is never run.
data: []  # give the cloned folder here, or with --data
prepare: evaluator.tasks.bfcl:prepare
id: id
slices: [category]
tools: "{{ tools }}"
prompts:
  tools: {messages: "{{ row.messages }}"}
scorers:
  accuracy: {type: python, function: "evaluator.tasks.bfcl_checker:calls_match", range: [0, 1]}
