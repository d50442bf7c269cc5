"""Finds the changes between two OpenAPI documents that would break a caller."""

_UPPER_LIMITS = ("maximum", "maxLength", "maxItems")
_LOWER_LIMITS = ("minimum", "minLength", "minItems")


def breaking(old, new):
    return list(_Comparison(old, new).operations())


class _Comparison:
    def __init__(self, old, new):
        self._old, self._new = old, new

    def operations(self):
        for name in self._old["components"]["schemas"].keys() - self._new["components"]["schemas"]:
            yield f"The component {name} is gone"
        for path, methods in self._old["paths"].items():
            for method, before in methods.items():
                if after := self._new["paths"].get(path, {}).get(method):
                    yield from self._operation(f"{method} {path}", before, after)
                else:
                    yield f"{method} {path} is gone"

    def _operation(self, where, before, after):
        if before["operationId"] != after["operationId"]:
            yield f"{where} has another operationId"
        yield from self._schema(where, _parameters(before), _parameters(after), sent=True)
        bodies = before.get("requestBody", {}), after.get("requestBody", {})
        if bodies[1].get("required") and not bodies[0].get("required"):
            yield f"{where} now needs a body"
        yield from self._content(where, *bodies, sent=True)
        for status, answer in before["responses"].items():
            if status in after["responses"]:
                later = after["responses"][status]
                yield from self._content(f"{where} {status}", answer, later, sent=False)
            else:
                yield f"{where} no longer answers {status}"

    def _content(self, where, before, after, *, sent):
        for media_type, body in before.get("content", {}).items():
            if later := after.get("content", {}).get(media_type):
                yield from self._schema(where, body["schema"], later["schema"], sent=sent)
            else:
                yield f"{where} has lost {media_type}"

    def _schema(self, where, before, after, *, sent):
        """What callers send may only get looser, and what they get back may only gain."""
        before, after = _resolved(self._old, before), _resolved(self._new, after)
        if sent and "oneOf" in after and "oneOf" not in before:
            # The old shape must still be one of those that are taken.
            found = [list(self._schema(where, before, one, sent=True)) for one in after["oneOf"]]
            yield from min(found, key=len)
            return
        loose, strict = (after, before) if sent else (before, after)
        if "type" in loose and loose["type"] != strict.get("type"):
            yield f"{where} has another type"
        if strict.get("nullable") and not loose.get("nullable") and "type" in loose:
            yield f"{where} has changed whether it may be null"
        for name in set(loose.get("required", ())) - set(strict.get("required", ())):
            yield f"{where}.{name} has changed whether it is required"
        if "enum" in after and set(before.get("enum", ())) - set(after["enum"]):
            yield f"{where} has lost a value"
        if sent:
            yield from _tightened(where, before, after)
        for name, inner in before.get("properties", {}).items():
            if name in after.get("properties", {}):
                later = after["properties"][name]
                yield from self._schema(f"{where}.{name}", inner, later, sent=sent)
            else:
                yield f"{where}.{name} is gone"
        for key in ("items", "additionalProperties"):
            if isinstance(before.get(key), dict) and isinstance(after.get(key), dict):
                yield from self._schema(f"{where}[]", before[key], after[key], sent=sent)


def _tightened(where, before, after):
    for limit in before.keys() & after.keys():
        lower = limit in _UPPER_LIMITS and after[limit] < before[limit]
        if lower or (limit in _LOWER_LIMITS and after[limit] > before[limit]):
            yield f"{where} has a tighter {limit}"


def _parameters(operation):
    given = operation.get("parameters", ())
    return {
        "properties": {p["name"]: p["schema"] for p in given},
        "required": [p["name"] for p in given if p.get("required")],
    }


def _resolved(document, schema):
    if "$ref" in schema:
        return document["components"]["schemas"][schema["$ref"].rpartition("/")[2]]
    return _resolved(document, schema["allOf"][0]) | schema if "allOf" in schema else schema
