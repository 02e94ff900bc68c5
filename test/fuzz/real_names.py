"""Hooks for schemathesis. They put real names into most requests, so that those get past a 404, and make every wait end."""

import json
import random
from pathlib import Path

import schemathesis

WORDS = json.loads(Path("words.json").read_text())
# A made-up value of one of these has the request refused before anything else is tried.
SPOILERS = ["cursor", "page_token", "snapshot", "params", "query_source", "query_name", "from_commit"]
SPOILERS += ["mask_names", "mask_fingerprint"]
QUERY_ROUTES = ("/query", "/read", "/mutate", "/change", "/if-graph-commit")


def with_real_names(fields, dice):
    def real(name, value):
        if name not in WORDS or dice.random() < 0.1:
            return value
        return [dice.choice(WORDS[name]) for _ in value] if isinstance(value, list) else dice.choice(WORDS[name])

    return {name: real(name, value) for name, value in fields.items() if name not in SPOILERS or dice.random() < 0.2}


def is_long_wait(value):
    try:
        return 0.01 < float(value[0] if isinstance(value, list) and value else value) <= 60
    except (TypeError, ValueError, OverflowError):
        return False


@schemathesis.hook
def before_call(ctx, case, kwargs):
    dice = random.Random(repr((case.method, case.path, case.path_parameters, case.query, case.body)))
    case.path_parameters = with_real_names(case.path_parameters or {}, dice)
    if case.query is None or isinstance(case.query, dict):
        case.query = with_real_names(case.query or {}, dice)
        if is_long_wait(case.query.get("wait")):
            case.query["wait"] = "0.01"
        if case.path.endswith("/stream"):
            case.query["until"] = WORDS["until"][-1]
    if "Omnigraph-If-Graph-Commit" in (case.headers or {}) and dice.random() < 0.5:
        case.headers["Omnigraph-If-Graph-Commit"] = WORDS["until"][-1]
    if isinstance(case.body, dict):
        case.body = with_real_names(case.body, dice)
        if case.path.endswith(QUERY_ROUTES) and dice.random() < 0.5:
            case.body = {"query": dice.choice(WORDS["query"])}


@schemathesis.serializer("application/x-ndjson")
def records(ctx, value):
    """Every other text becomes the key of a record."""
    text = str(value)
    line = json.dumps({"type": "Item", "data": {"sku": text}}) if len(text) % 2 else text
    return line.encode(errors="surrogatepass")
