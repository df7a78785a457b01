from tests.data.conftest import saved

__all__ = ["saved"]
