"""The ways in which a call can fail, and what each means for the rest of the queue.

The messages here are stored and logged, so they never repeat a provider's words, which can quote the user.
"""

import re

from agent_memory.models import describe_failure

PATIENCE = 6
"""A round stops once failures in a row have cost this much, so that an outage does not run through an import."""

_TOO_LONG = re.compile(r"context.{0,20}(?:length|size|window|overflow)|too (?:long|large)", re.IGNORECASE)


class Fault(Exception):
    """`outage` means that the messages are not to blame. If they were `too_much`, fewer at a time may work."""

    def __init__(self, message: str, *, cost: int = 1, outage: bool = False, too_much: bool = False) -> None:
        super().__init__(message)
        self.cost, self.outage, self.too_much = cost, outage, too_much


def refused() -> Fault:
    return Fault("The model refused to read these messages; `forget` the one at fault, or learn with another model.")


def cut_off() -> Fault:
    return Fault("The model's answer was cut off; raise its limit on output tokens.", too_much=True)


def malformed() -> Fault:
    return Fault("The model's answer was not the JSON that was asked for; if this lasts, learn with another model.")


def no_embedder() -> Fault:
    return Fault("The embedder failed, so known facts could not be looked up.", cost=PATIENCE, outage=True)


def of_error(error: Exception) -> Fault:
    status, kind = getattr(error, "status_code", None), type(error).__name__
    if status in (401, 403, 429) or "Connect" in kind or "Protocol" in kind:
        return Fault(describe_failure(error), cost=PATIENCE, outage=True)
    if status in (402, 404):
        advice = "check the model's name, its address and the account's credit"
        return Fault(f"The model's provider turned the call down ({status}); {advice}.", cost=PATIENCE, outage=True)
    if status == 413 or _TOO_LONG.search(f"{kind} {error}"):
        return Fault("The prompt was too long for the model; give it a larger context.", too_much=True)
    if isinstance(status, int) and status >= 500:
        return Fault(describe_failure(error), cost=2, outage=True)
    if "Timeout" in kind:
        return Fault(describe_failure(error), cost=2)
    return Fault(f"The model call failed ({kind}{f', {status}' if status else ''}).", cost=2)
