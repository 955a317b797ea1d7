"""Loaded by the tests and every process that they start: tiktoken may read its cache, but not download."""

import atexit
import gc

import tiktoken.load

# A short process spends a quarter of its time looking for garbage among its imports, as it starts and as it ends.
gc.set_threshold(10_000)
atexit.register(gc.freeze)


def _refuse(address):
    raise ConnectionError("Tests do not download tiktoken's encoding; set TIKTOKEN_CACHE_DIR for exact counts.")


tiktoken.load.read_file = _refuse
