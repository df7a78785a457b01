"""The score that another tool gave, which the reply's line holds. It stands even for a refusal."""

from evaluator.core.calls import Reply
from evaluator.core.rows import Row
from evaluator.trial.protocols import Names, Scorer, Steps, Transcript, Trial
from evaluator.trial.score import Score, Status


class ImportedScorer(Scorer):
    binary = None

    def target(self, row: Row, names: Names) -> str | None:
        target = row.get("target")
        if isinstance(target, list):
            return " | ".join(map(str, target))
        return None if target is None else str(target)

    def score(self, trial: Trial, reply: Reply, transcript: Transcript) -> Steps[Score]:
        yield from ()
        line, target = transcript.line, self.target(trial.row, trial.names)
        value, extracted = line["scores"].get(self.name), line["extracted"].get(self.name)
        note = "the imported log has no score for it" if value is None else None
        return Score(Status.FAILED if note else Status.SCORED, value, extracted, note, target)
