"""What a run still has to ask, of which models, and what that will cost."""
