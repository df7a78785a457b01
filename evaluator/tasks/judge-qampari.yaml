# Judges on QAMPARI (Amouyal et al. and crowd workers; CC0). The models under test are the judges.
# A question gives two rows: all its answers, shuffled (supported), and half of them (partially
# supported, and always shorter). The full reference is the list; the reduced, a half drawn anew.
# Lists of more than 2,000 characters are left out.
name: judge-qampari
description: Atomic against holistic judge prompts on 400 QAMPARI answer lists, whole or halved
version: 1
about:
  source: >-
    Answers made by rule from the data of Amouyal et al., 2022, and crowd workers; momo4382/QAMPARI,
    which is not the authors' own copy
  licence: CC0
  size: 400 answers, to 200 questions drawn with the seed
  rule: The verdict in the reply's JSON is the one that the answer was made to have.
data: {hub: momo4382/QAMPARI, split: validation}
prepare: evaluator.tasks.qampari:prepare_judged
id: id
cluster: source
slices: [gold]
limit: 400  # 200 sources, drawn with the sweep's seed
vars:
  reference: [full]  # or reduced, or none; gold is always the verdict under the full one
let:
  reference: "{{ row['reference_' ~ reference] }}"
prompts:
  atomic/v1: {builtin: judge/atomic-v1}
  atomic/v2: {builtin: judge/atomic-v2}
  atomic/v3: {builtin: judge/atomic-v3}
  holistic/v1: {builtin: judge/holistic-v1}
  holistic/v2: {builtin: judge/holistic-v2}
  holistic/v3: {builtin: judge/holistic-v3}
  schema-matched/v1: {builtin: judge/schema-matched-v1}
  schema-matched/v2: {builtin: judge/schema-matched-v2}
  schema-matched/v3: {builtin: judge/schema-matched-v3}
scorers:
  accuracy:
    type: choice
    extract: {json: verdict}
    options: [supported, partially_supported, unsupported]
    target: "{{ gold }}"
