"""Components of up to 64 variables, in which a set of variables is one word. Narrow ones are not searched."""
