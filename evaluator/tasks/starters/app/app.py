"""A made-up help desk, which answers with the page that fits a question. Put your own code here."""

import re

PAGES = {
    "returns": "You can return an order within 30 days of delivery.",
    "shipping": "Shipping an order takes 3 working days, and costs 5 euros.",
    "payment": "You can pay for an order by card or bank transfer.",
    "warranty": "The warranty on a lamp lasts 2 years.",
    "support": "Support is open on weekdays, from 9 to 17.",
}


def shared_words(question: str, page: str) -> int:
    asked, known = (set(re.findall(r"\w{3,}", text.lower())) for text in (question, PAGES[page]))
    return len(asked & known)


def answer(question: str) -> dict[str, object]:
    """The reply is `text`. Scorers and judges see the other fields as `output`."""
    pages = sorted(PAGES, key=lambda page: -shared_words(question, page))[:2]
    return {"text": PAGES[pages[0]], "pages": pages}


def answer_from_first(question: str) -> dict[str, object]:
    pages = [page for page in PAGES if shared_words(question, page)][:2]
    return {"text": PAGES[pages[0]] if pages else "I do not know.", "pages": pages}
