"""A scriptable provider on loopback that speaks all four APIs, for tests and benchmarks."""

from evaluator.fake.script import Answer, Fault, Request, Script
from evaluator.fake.server import FakeProvider

__all__ = ["Answer", "FakeProvider", "Fault", "Request", "Script"]
