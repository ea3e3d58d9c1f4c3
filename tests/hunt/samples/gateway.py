"""Routes and checks requests by the copy of gateway.yaml in $SNAG_OPENAPI: `gateway.py [BUG...]`.

Each bug has the name of the mutator that brings it out. `picky` declines a path with a dot in it.
"""

import json
import os
import re
import sys

from wire import BUGS, serve

with open(os.environ["SNAG_OPENAPI"]) as file:
    (path, item), = json.load(file)["paths"].items()
if "picky" in BUGS and "." in path:
    sys.exit("this gateway takes no path with a dot")
ROUTE = re.sub(r"\{\w+\}$" if "path-extension" in BUGS else r"\{\w+\}", "[^/]+", path)
SCHEMA = item["put"]["requestBody"]["content"]["application/json"]["schema"]


def fits(schema, value):
    if "null-in-enum" in BUGS and "enum" in schema:
        return value is not None
    if "misplaced-max-length" in BUGS and isinstance(value, list):
        return len(value) <= schema.get("maxLength", len(value))
    if not isinstance(value, dict):
        return True
    if "require-missing" in BUGS and set(schema.get("required", [])) - set(schema["properties"]):
        return False
    return all(fits(schema["properties"].get(name, {}), each) for name, each in value.items())


def is_size(text):
    if "flip-style" in BUGS and re.fullmatch(r"\d+[,| ]\d+", text):
        return False
    return "swap-type" not in BUGS or not text[:1].isalpha()


def answer(request):
    if not re.fullmatch(ROUTE, request.path):
        return 404, {"error": "no such route"}
    if all(map(is_size, request.query.get("sizes", []))) and fits(SCHEMA, json.loads(request.body)):
        return 204, None
    return 400, {"error": "invalid"}


serve(answer)
