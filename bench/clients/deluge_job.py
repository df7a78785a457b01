# mypy: ignore-errors
"""The job with lm-deluge, a library that leaves scoring and saving to its caller.

python deluge_job.py URL ROWS OUT CONCURRENCY ATTEMPTS [CACHE]
"""

import json
import sys
from pathlib import Path

from lm_deluge import LLMClient
from lm_deluge.cache import SqliteCache
from lm_deluge.models import register_model

url, rows_file, out, concurrency, attempts, *cache = sys.argv[1:]
register_model("m", "m", url, "OPENAI_API_KEY")
client = LLMClient(
    "m",
    max_requests_per_minute=10**8,
    max_tokens_per_minute=10**12,
    max_concurrent_requests=int(concurrency),
    max_attempts=int(attempts),
    max_new_tokens=4096,
    cache=SqliteCache(cache[0]) if cache else None,
)
rows = [json.loads(line) for line in Path(rows_file).read_text().splitlines()]
responses = client.process_prompts_sync([row["question"] for row in rows], show_progress=False)
with Path(out).open("w") as file:
    for row, response in zip(rows, responses, strict=True):
        reply = response.completion
        file.write(json.dumps({"reply": reply, "right": reply == row["answer"]}) + "\n")
