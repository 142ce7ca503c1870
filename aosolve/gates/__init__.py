"""Counting a formula that encodes a circuit, by building the decision diagrams of its gates."""
