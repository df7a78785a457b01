models: [lab/m]
grid: {temperature: [0, 1]}
providers:
  lab: {base_url: "${LAB_URL}", batch: true}
tasks:
  - name: say
    data: rows.csv
    prompts:
      plain: "Say {{ n }}"
      two-step: {steps: ["Think of {{ n }}", "Now say {{ reply }}"]}
    scorers:
      even: {type: python, function: "scorers.py:even"}
      judged:
        type: judge
        model: lab/judge
        prompt: "Is {{ reply }} a number?"
        labels: {right: 1, wrong: 0}
