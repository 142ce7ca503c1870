"""Problem → smaller problem, with the way back for its answer."""
