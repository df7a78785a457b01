from tests.report.samples import awkward, study

__all__ = ["awkward", "study"]
