"""Plays two models, so that the sweep can be tried with no key. "hasty" guesses every price."""

import json
import re

from evaluator.fake import Answer, Request


def reply(request: Request) -> Answer:
    results = [json.loads(each["content"]) for each in request.messages if each["role"] == "tool"]
    if not results:
        number = int(re.findall(r"\d+", request.prompt)[0])
        return Answer(tool_calls=[{"name": "look_up_order", "arguments": {"number": number}}])
    order, *prices = results
    if not prices and request.model == "careful":
        return Answer(tool_calls=[{"name": "price_of", "arguments": {"product": order["product"]}}])
    return Answer(f"The total is {order['quantity'] * (prices[0] if prices else 20)}.")
