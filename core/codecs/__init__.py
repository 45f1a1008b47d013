"""Codecs turn pictures into maps of feature vectors, level by level, and back."""
