# Questions about pictures. It runs as it is, with no key and no download:
#
#   evaluator run sweep.yaml
#
# A call is known by its picture's bytes: change a picture, and only its calls are made again.

models:
  # These two read their replies from columns of pictures.csv. The replies are made-up samples,
  # not any model's results. Put models that can see in their place.
  - {name: made-up-a, recorded: "{{ made_up_a }}"}
  - {name: made-up-b, recorded: "{{ made_up_b }}"}
  # - openai/gpt-6-luna  # reads OPENAI_API_KEY from the environment or from .env
  # - lab/my-model  # a server of your own, declared under providers

# providers:
#   lab: {api: openai, base_url: "http://127.0.0.1:8000/v1"}

tasks:
  - name: shapes
    data: pictures.csv  # or a folder of images, a Parquet file, or {hub: org/name}
    slices: [topic]
    prompts:
      look:
        messages:
          - role: user
            content:
              - image: "{{ file }}"  # a path, from the data file's folder; also `file` and `audio`
              - text: "{{ question }} Answer in one word."
    scorers:
      exact: {type: exact, target: "{{ answer }}"}
