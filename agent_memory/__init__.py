"""A lasting memory of each user for LLM agents."""
