"""Changes of colour alone: grades, LUTs and drift repair."""
