"""Texture interpolation: match the textons once, then blend as often as you like."""
