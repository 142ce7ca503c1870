"""Questions put to a network: pick an engine, enforce the limits, return a result."""
