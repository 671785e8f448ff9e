"""The REST routes, one module a resource. They only translate."""
