"""Reads a request's JSON body."""

from typing import Any

from flask import abort, request


def body() -> dict[str, Any]:
    data = request.get_json(silent=True)
    if not isinstance(data, dict):
        abort(400, "the body must be a JSON object")
    return data


def text(name: str) -> str:
    value = body().get(name)
    if not isinstance(value, str) or not value.strip():
        abort(400, f"{name} must be some text")
    return value.strip()


def positive(name: str) -> int:
    value = body().get(name)
    if type(value) is not int or value < 1:
        abort(400, f"{name} must be a whole number above zero")
    return value
