"""Inference: dense and sparse table operations, and the bucket algorithms made of them."""
