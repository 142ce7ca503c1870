"""Exact algebra over the reals, and the numerics that take over where it ends."""
