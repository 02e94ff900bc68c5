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
        exec(request["code"], scope)
        answer = {"result": scope["result"]}
    except BaseException:
        answer = {"error": traceback.format_exc()}
    print(json.dumps(answer), flush=True)
