models:
  - {model: lab/a, revision: step-1, step: 1}
  - {model: lab/b, name: second, step: 2}
  - {name: app, function: "app.py:answer"}
  - {model: claude/c, name: third}
params: {temperature: 0, max_tokens: 60}
providers:
  lab: {base_url: "${LAB_URL}"}
  claude: {api: anthropic, base_url: "${LAB_URL}"}
prices:
  lab/a: {input: 1, output: 2}
tasks:
  - name: words
    data: words.csv
    models: [lab/a, second, app]
    cluster: group
    slices: [group]
    limit: 4
    repeats: 2
    weight: 2
    prompts:
      say: "Say {{ word }}"
      talk: {turns: ["Think of {{ word }}", "Say {{ word }}"]}
    scorers:
      accuracy: {type: exact, target: "{{ answer }}", metrics: [pass@2, majority]}
      overlap: {type: chrf, target: "{{ answer }}"}
      own: {type: python, function: "scorers.py:shape", range: [0, 1]}
      judged:
        type: judge
        model: lab/judge
        prompt: "Is {{ reply }} a word?"
        labels: {right: 1, wrong: 0}
  - name: agent
    data: sums.jsonl
    models: [lab/a, second, third]
    tools: ["tools.py:add"]
    max_turns: 3
    prompts:
      plain: "Add {{ a }} and {{ b }}"
    scorers:
      total: {type: math, target: "{{ a + b }}"}
      calls: {type: tool_calls, target: "{{ calls }}"}
  - name: pictures
    data: sums.jsonl
    models: [lab/a, second]
    params: {logprobs: 1}
    prompts:
      look:
        messages:
          - {role: user, content: [{image: "{{ file }}"}, {text: "Say {{ colour }}"}]}
    scorers:
      colour: {type: exact, target: "{{ colour }}"}
  - name: continued
    data: sums.jsonl
    models: [lab/a, second]
    prompts:
      raw: {completion: "Say {{ colour }}"}
    scorers:
      colour: {type: exact, target: "{{ colour }}"}
  - name: ranked
    data: sums.jsonl
    models: [lab/a, second]
    prompts:
      rank: {context: "Picture {{ a }} is", continuations: [red, blue]}
    scorers:
      colour: {type: likelihood, target: "{{ colour }}"}
