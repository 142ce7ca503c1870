"""Numbers that neither underflow nor round: weights of any magnitude, and counts of any size."""
