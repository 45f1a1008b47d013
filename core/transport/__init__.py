"""Optimal transport between clouds of vectors. Nothing here knows about images."""
