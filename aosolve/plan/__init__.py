"""Orderings, pseudo trees and contraction trees, with their predicted cost."""
