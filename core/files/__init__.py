"""All reading and writing: pictures, videos and tensors."""
