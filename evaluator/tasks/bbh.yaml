name: bbh
description: BIG-Bench Hard, 27 kinds of reasoning puzzle
version: 1
about:
  source: Suzgun et al., 2022; SaylorTwift/bbh, 27 configs. A local file names each row's in `task`.
  licence: MIT
  size: 6,511 questions
  rule: >-
    The rest of the line after the last "the answer is", less its full stop, equals the target.
    The figure, accuracy/macro_mean, is the mean over the 27 tasks.
  check: >-
    On 6,511 recorded replies of code-davinci-002, it gives all 27 published accuracies, and their
    mean of 73.71.
  differs: >-
    The reference shows three worked examples of each task. Ours shows none, and says what form
    the answer takes. The rule also accepts "The answer is".
data:
  hub: SaylorTwift/bbh
  split: test
  config_column: task
  config: [
    boolean_expressions, causal_judgement, date_understanding, disambiguation_qa, dyck_languages,
    formal_fallacies, geometric_shapes, hyperbaton, logical_deduction_five_objects,
    logical_deduction_seven_objects, logical_deduction_three_objects, movie_recommendation,
    multistep_arithmetic_two, navigate, object_counting, penguins_in_a_table,
    reasoning_about_colored_objects, ruin_names, salient_translation_error_detection, snarks,
    sports_understanding, temporal_sequences, tracking_shuffled_objects_five_objects,
    tracking_shuffled_objects_seven_objects, tracking_shuffled_objects_three_objects, web_of_lies,
    word_sorting,
  ]
prepare: evaluator.tasks.bbh:prepare
id: id
cluster: content  # copies of one question
slices: [task]
headline: accuracy/macro_mean
prompts:
  step-by-step: {builtin: qa/bbh}
scorers:
  accuracy:
    type: exact
    strict: true
    target: "{{ [target] }}"  # a list of one, since a target can itself look like a list
    metrics: [macro_mean]
    extract: {regex: '(?m)[Tt]he answer is[ \t]+(.*?)\.?[ \t\r]{0,9}$'}
  # The answer that the reply states, whatever its letter case, bold type or brackets.
  stated: {type: exact, target: "{{ accepted }}"}
