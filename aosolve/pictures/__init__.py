"""Graphs of a network and of its search space, as DOT or SVG."""
