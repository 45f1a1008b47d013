"""Reading tensors and writing files safely."""
