"""Style transfer: measuring styles, and painting with them."""
