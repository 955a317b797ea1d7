"""Refit every classifier that ships with the package: `python -m training`."""

from agent_memory.minilm import MiniLMEmbeddings
from training import classifiers, secrets

classifiers.fit_all(MiniLMEmbeddings(), write=True)
secrets.main(write=True)
