"""The limits that a sweep and a preset give for one model's calls."""

from typing import NamedTuple, Self

from evaluator.providers.endpoint import Endpoint
from evaluator.providers.settings import ProviderSettings, Quota

DEFAULT_CONCURRENCY = 1024


class LaneLimits(NamedTuple):
    """What is known of one lane's quota and concurrency before its first call."""

    provider: ProviderSettings  # its quota is shared by all the provider's models
    own: Quota
    tokens_counted: str = "used"
    is_self_hosted: bool = False  # so the server may accept more calls than it works on
    first_width: int = 4  # calls in flight until one is answered, or none is refused at once
    replicas: int = 1

    @classmethod
    def of(cls, endpoint: Endpoint, model: str) -> Self:
        settings, preset = endpoint.settings, endpoint.preset
        own = settings.models.get(model) or Quota.model_validate({})
        limits = cls(settings, own, preset.tokens_counted, preset.self_hosted)
        replicas = len(endpoint.replicas)
        return limits._replace(first_width=limits.first_width * replicas, replicas=replicas)

    @property
    def concurrency(self) -> int | None:
        """The lower of the provider's and the model's concurrency, if either is set."""
        return min(filter(None, [self.provider.concurrency, self.own.concurrency]), default=None)

    @property
    def ceiling(self) -> int:
        return self.concurrency or DEFAULT_CONCURRENCY * self.replicas
