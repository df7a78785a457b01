"""llama.cpp's own routes, as far as a likelihood uses them."""

from typing import Any

from evaluator.core.messages import Message
from evaluator.fake.apis.base import Json
from evaluator.fake.apis.openai import Chat
from evaluator.fake.likelihoods import BOS, last_logprob, likeliest, words
from evaluator.fake.script import Answer, Request


class Vocabulary:
    """Gives each word an id when it is first seen."""

    def __init__(self) -> None:
        self.texts, self._ids = [BOS], {BOS: 0}

    def id_of(self, word: str) -> int:
        if word not in self._ids:
            self._ids[word] = len(self.texts)
            self.texts.append(word)
        return self._ids[word]


class Tokenize(Chat):
    route = "tokenize"
    is_scripted = False

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary

    def read(self, body: Json) -> tuple[list[Message], Any]:
        return [{"role": "user", "content": body["content"]}], 0

    def reply(self, request: Request, answer: Answer) -> Json:
        texts = [BOS] * bool(request.body.get("add_special")) + words(request.prompt)
        pieces = [{"id": self._vocabulary.id_of(text), "piece": text} for text in texts]
        return {"tokens": pieces if request.body.get("with_pieces") else [p["id"] for p in pieces]}


class NextToken(Chat):
    """Generates the token that `logit_bias` forces. The script's prompt ends with that token."""

    route = "completion"

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary

    def read(self, body: Json) -> tuple[list[Message], Any]:
        return [{"role": "user", "content": "".join(self._texts(body))}], body["n_predict"]

    def reply(self, request: Request, answer: Answer) -> Json:
        texts, id_of = self._texts(request.body), self._vocabulary.id_of
        logprob = last_logprob(texts, answer.likelihoods)
        best, its_logprob = likeliest(texts[-1], logprob)
        top = [{"id": id_of(best), "token": best, "logprob": its_logprob}]
        entry = {"id": id_of(texts[-1]), "token": texts[-1], "logprob": logprob}
        return {
            "content": texts[-1],
            "model": answer.version or request.model,
            "completion_probabilities": [entry | {"top_logprobs": top}],
        }

    def _texts(self, body: Json) -> list[str]:
        ids = [*body["prompt"], body["logit_bias"][0][0]]
        return [self._vocabulary.texts[each] for each in ids if each]
