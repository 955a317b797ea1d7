"""Importing the chat histories that LangChain's classes keep in Redis and MongoDB."""
