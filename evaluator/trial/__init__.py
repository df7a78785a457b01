"""One trial: the protocols of solvers and scorers, and the loop that replays them."""
