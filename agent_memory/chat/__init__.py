"""A conversation with memory: the summary buffer, the prompt and the chain."""
