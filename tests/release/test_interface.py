from tests.release.interface import interface


def test_all_that_a_release_offered_is_still_there(release):
    offered = set((release / "interface.txt").read_text().splitlines())
    assert offered - interface() == set()
