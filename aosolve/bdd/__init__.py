"""Ordered binary decision diagrams: their nodes, the programs that build them, and reordering."""
