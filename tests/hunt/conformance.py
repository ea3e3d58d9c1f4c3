"""Judges the requests of `hunt --openapi` as they arrive, by python3-jsonschema and no code of
snag's. From `tests/`, `python3 -m hunt.conformance FILE...` does so for any descriptions."""

import email
import json
import re
import sys
import tempfile
from pathlib import Path
from urllib.parse import unquote

import jsonschema
import yaml

from hunt.helper import Site
from support.processes import run_snag

DELIMITERS = {"spaceDelimited": "%20", "pipeDelimited": r"\||%7C"}


def in_plain_dialect(node):
    """With `nullable` and `readOnly` said in JSON Schema's own words, as they hold for requests."""
    if isinstance(node, list):
        return [in_plain_dialect(each) for each in node]
    if not isinstance(node, dict):
        return node
    node = {str(name): in_plain_dialect(each) for name, each in node.items()}
    if node.get("nullable") is True and isinstance(node.get("type"), str):
        node["type"] = [node["type"], "null"]
    for name, each in node.get("properties", {}).items() if "type" in node else ():
        if isinstance(each, dict) and each.get("readOnly") is True:
            node["properties"][name] = {"not": {}}
            node["required"] = [other for other in node.get("required", []) if other != name]
    return node


def pairs(text, between="&"):
    return [(unquote(each.partition("=")[0]), each.partition("=")[2])
            for each in text.split(between) if each]


class Judge(Site):
    def __init__(self, path):
        super().__init__()
        self.root = in_plain_dialect(yaml.load(Path(path).read_text(), yaml.CSafeLoader))
        self.dialect = (jsonschema.Draft4Validator if str(self.root["openapi"]).startswith("3.0")
                        else jsonschema.Draft202012Validator)
        self.resolver = jsonschema.RefResolver("", self.root)

    def follow(self, node):
        return self.follow(self.resolver.resolve(node["$ref"])[1]) if "$ref" in node else node

    def validator(self, schema):
        return self.dialect(schema, self.resolver, format_checker=jsonschema.FormatChecker())

    def typed(self, schema, text):
        return text if self.validator(schema).is_valid(text) else json.loads(text)

    def from_texts(self, schema, texts):
        """`texts` are a scalar's one, an array's items, or an object's names and values in turn."""
        schema = self.follow(schema)
        if schema.get("type") == "array":
            return [self.typed(schema.get("items", {}), each) for each in texts]
        if schema.get("type") == "object":
            return {name: self.typed(schema.get("properties", {}).get(name, {}), text)
                    for name, text in zip(texts[::2], texts[1::2], strict=True)}
        text, = texts
        return self.typed(schema, text)

    def decode(self, parameter, given):
        """By the specification's table of styles. `given` is a text, or pairs. None if absent."""
        name, schema = parameter["name"], self.follow(parameter.get("schema", {}))
        style = parameter.get("style", "simple" if isinstance(given, str) else "form")
        explodes, kind = parameter.get("explode", style == "form"), schema.get("type")
        plain = (lambda text: text) if parameter["in"] == "header" else unquote
        if style == "matrix":
            given = pairs(given, ";")
        if style == "label":
            assert given[0] == "."
            given = given[1:]
        if isinstance(given, str):
            texts = [given]
        elif style == "deepObject":
            texts = [part for key, text in given if key.startswith(f"{name}[")
                     for part in (key[len(name) + 1:-1].replace("%", "%25"), text)]
        elif explodes and kind == "object":
            texts = [part for pair in given if pair[0] in schema["properties"] for part in pair]
        else:
            texts = [text for key, text in given if key == name]
        if not texts:
            return None
        if "content" in parameter:
            return json.loads(plain(*texts))
        if kind in ("array", "object") and style != "deepObject" and (
                isinstance(given, str) or not explodes):
            between = r"\." if style == "label" and explodes else DELIMITERS.get(style, ",")
            texts = re.split(between + "|=" * (explodes and kind == "object"), *texts)
        return self.from_texts(schema, [plain(each) for each in texts])

    def body(self, request, kind, schema):
        if "json" in kind:
            return json.loads(request.body)
        properties = self.follow(schema).get("properties", {})
        if "urlencoded" in kind:
            fields = [(name, unquote(text)) for name, text in pairs(request.body.decode())]
        elif "multipart" in kind:
            head = f"Content-Type: {request.headers['content-type']}\r\n\r\n".encode()
            fields = [(part.get_param("name", header="content-disposition"),
                       part.get_payload(decode=True).decode())
                      for part in email.message_from_bytes(head + request.body).get_payload()]
        else:
            return request.body.decode()
        return {name: self.from_texts(properties[name], [text for at, text in fields if at == name])
                for name, _ in fields}

    def route(self, request):
        for path in sorted(self.root["paths"], key=lambda each: -len(re.sub(r"\{.*?}", "", each))):
            item = self.root["paths"][path]
            match = re.fullmatch("([^/]*)".join(map(re.escape, re.split(r"\{.*?}", path))),
                                 request.path)
            if match and request.method.lower() in item:
                return path, item, dict(zip(re.findall(r"\{(.*?)}", path), match.groups()))
        raise AssertionError("no such operation")

    def values(self, request):
        """Its parameters by name, its `operation` and its `body`. Raises if it does not conform."""
        path, item, segments = self.route(request)
        operation = item[request.method.lower()]
        values = {"operation": f"{request.method} {path}"}
        for parameter in map(self.follow,
                             item.get("parameters", []) + operation.get("parameters", [])):
            name = parameter["name"]
            given = {"path": segments.get(name), "header": request.headers.get(name.lower(), []),
                     "query": pairs(request.target.partition("?")[2]),
                     "cookie": pairs(request.headers.get("cookie", ""), "; ")}[parameter["in"]]
            value = self.decode(parameter, given) if given != [] else None
            assert value is not None or not parameter.get("required"), f"{name} is missing"
            if value is not None:
                media = next(iter(parameter.get("content", {"": parameter}).values()))
                self.validator(media["schema"]).validate(value)
                values[name] = value
        wanted = self.follow(operation.get("requestBody", {}))
        assert request.body or not wanted.get("required"), "the body is missing"
        if request.body:
            kind = request.headers["content-type"].partition(";")[0]
            schema = wanted["content"][kind].get("schema", {})
            values["body"] = self.body(request, kind, schema)
            self.validator(schema).validate(values["body"])
        return values

    def verdicts(self):
        """The values of the requests that conform, and what is wrong with each of the others."""
        accepted, objections = [], []
        for request in self.requests:
            try:
                accepted.append(self.values(request))
            except (AssertionError, ValueError, LookupError, jsonschema.ValidationError) as error:
                objections.append(f"{request.method} {request.target} {request.body}: {error!r}")
        return accepted, objections


def hunt_judged(path, out, cases, seed=1):
    """The judge, once a hunt has sent it the requests of that many cases, and the hunt's counts."""
    judge = Judge(path)
    result = run_snag("hunt", "--openapi", path, "--base-url", judge.url + "/", "--faults", "none",
                      "--skip-oracle", "bad-response", "--seed", seed, "--cases", cases,
                      "--out", out, "--json", timeout=600)
    return judge, json.loads(result.stdout)["workload"]


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        with tempfile.TemporaryDirectory() as folder:
            judge, counts = hunt_judged(argument, folder, 11)
        accepted, objections = judge.verdicts()
        print(f"{Path(argument).name}: {len(accepted)} accepted, {len(objections)} refused, "
              f"{len({each['operation'] for each in accepted})} of {counts['operations']} "
              f"operations, skipped {counts['skipped']}", *objections[:5], sep="\n  ")
