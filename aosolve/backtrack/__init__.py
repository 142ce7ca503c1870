"""Counting by backtracking with arc consistency and a dynamic order, for tight problems that never fall apart."""
