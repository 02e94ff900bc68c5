"""Runs the Python that a test sends, one JSON request a line, and answers each with the value of `result`."""

import datetime
import decimal
import json
import sys
import traceback

import lance
import numpy
import pyarrow

scope = {"lance": lance, "pa": pyarrow, "np": numpy, "dt": datetime, "Decimal": decimal.Decimal}

for line in sys.stdin:
    request = json.loads(line)
    scope.update(request["values"], result=None)
    try:
        exec(request["code"], scope)  # noqa: S102 -- running a test's statements is its job
        answer = {"result": scope["result"]}
    except BaseException:  # noqa: BLE001 -- a panic in Lance is no Exception
        answer = {"error": traceback.format_exc()}
    print(json.dumps(answer), flush=True)
