"""Plays a model's checkpoints, so that the sweep can be tried with no key. Later ones know more."""

import csv
import random
from pathlib import Path

from evaluator.fake import Answer, Request

with Path(__file__).with_name("facts.csv").open(encoding="utf-8") as file:
    FACTS = list(csv.DictReader(file))


def reply(request: Request) -> Answer:
    fact = next(each for each in FACTS if request.prompt.startswith(each["start"]))
    step = int(request.model.removeprefix("step-"))
    options, chance = fact["options"].split(";"), random.Random(fact["start"])
    knows = chance.random() < step / 8000
    chosen = fact["answer"] if knows else chance.choice(options)
    likelihoods = {f" {each}": -1.5 if each == chosen else -3.0 for each in options}
    return Answer(f" {chosen}.", likelihoods=likelihoods)
