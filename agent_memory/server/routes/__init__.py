"""The routes under `/api`, by subject. Each is a thin call of the public Python API."""
