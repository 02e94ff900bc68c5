"""Answers the calls of bench/contender.ts. A module is imported by its first call, so no peer pays for another."""

import importlib
import json
import sys
import time


def timed(name, *arguments):
    module, function = name.split(".")
    work = getattr(importlib.import_module(module), function)
    start = time.perf_counter()
    answer = work(*arguments)
    milliseconds = (time.perf_counter() - start) * 1000
    return {"milliseconds": milliseconds, "answer": answer}


def plain(answer):
    """An Arrow table becomes rows only after the last call, so that the time does not include it."""
    if isinstance(answer, bytes):
        return answer.decode()
    return answer.to_pylist() if hasattr(answer, "to_pylist") else str(answer)


for line in sys.stdin:
    print(json.dumps([timed(*call) for call in json.loads(line)], default=plain), flush=True)
