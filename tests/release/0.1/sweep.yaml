models:
  - {model: lab/a, revision: step-1}
  - {model: lab/b, name: second, params: {temperature: null, extra_body: {min_p: 0.00001}}}
  - {name: recorded, recorded: "{{ answer }}"}
params: {temperature: 0, max_tokens: 50, seed: 1}
repeats: 2
providers:
  lab: {base_url: "${LAB_URL}"}
prices:
  lab/a: {input: 1, output: 2}
tasks:
  - {use: twins, limit: 2, models: [lab/a]}
  - name: words
    data: words.csv
    cluster: group
    slices: [group]
    limit: 4
    prompts:
      say/v1: "Say {{ word }}"
      two-step: {steps: ["Think of {{ word }}", "Now say {{ reply }}"]}
    scorers:
      accuracy: {type: exact, target: "{{ answer }}"}
      own: {type: python, function: "scorers.py:length", range: [0, 1]}
      judged:
        type: judge
        model: lab/judge
        prompt: "Is {{ reply }} a word?"
        labels: {right: 1, wrong: 0}
