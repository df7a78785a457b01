from bench.offline import is_offline

# Ray starts only where it cannot call home. test_offline.py runs that folder in such a place.
collect_ignore = [] if is_offline() else ["offline"]
