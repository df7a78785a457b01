# The four examples are model-written, and are in no task. They are chat turns because small
# models copy out examples that come as one text.
messages:
  - role: system
    content: Say which of the two candidates the pronoun refers to. Reply with that candidate only.
  - role: user
    content: |-
      S: The kite snagged on the oak because it had such wide branches.
      Q: Does "it" refer to the kite or the oak?
      A:
  - role: assistant
    content: the oak
  - role: user
    content: |-
      S: Noor lent Greta an umbrella because she had a spare one.
      Q: Does "she" refer to Noor or Greta?
      A:
  - role: assistant
    content: Noor
  - role: user
    content: |-
      S: The moths ruined the sweaters because they were hungry.
      Q: Does "they" refer to the moths or the sweaters?
      A:
  - role: assistant
    content: the moths
  - role: user
    content: |-
      S: Felix applauded Omar after he finished the solo.
      Q: Does "he" refer to Felix or Omar?
      A:
  - role: assistant
    content: Omar
  - role: user
    content: |-
      S: {{ text }}
      Q: Does "{{ pronoun }}"{{ ' in "' ~ row.quote ~ '"' if row.quote | default("") else "" }} refer to {{ options[0] }} or {{ options[1] }}?
      A:
