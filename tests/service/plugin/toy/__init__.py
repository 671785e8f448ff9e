"""A kind of job whose units take as long, and fail in such ways, as a test asks."""
