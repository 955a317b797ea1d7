"""Loaded by the tests and every process that they start: tiktoken may read its cache, but not download."""

import tiktoken.load


def _refuse(address):
    raise ConnectionError("Tests do not download tiktoken's encoding; set TIKTOKEN_CACHE_DIR for exact counts.")


tiktoken.load.read_file = _refuse
