"""An exact solver for mixed networks: belief networks with hard constraints."""

__version__ = "0.1.0"
