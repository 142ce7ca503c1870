"""Depth-first AND/OR search along a pseudo tree."""
