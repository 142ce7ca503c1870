"""Posterior queries by arc reversal, with the discrete solver for the discrete nodes."""
