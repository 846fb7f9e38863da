"""Exit with 0 if the request on standard input fits the vendor's own type for it.

Unlike pydantic, this refuses unknown keys and looks inside lazy iterables.
"""

import collections.abc
import importlib
import json
import sys
import types
import typing
from typing import NotRequired, Required

from typing_extensions import get_type_hints, is_typeddict

TYPES = {
    "messages": "anthropic.types.message_create_params.MessageCreateParamsStreaming",
    "responses": "openai.types.responses.response_create_params"
    ".ResponseCreateParamsStreaming",
    "chat": "openai.types.chat.completion_create_params"
    ".CompletionCreateParamsStreaming",
}


def fits(value, kind):
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin in (Required, NotRequired, typing.Annotated):
        return fits(value, arguments[0])
    if origin in (typing.Union, types.UnionType):
        return any(fits(value, choice) for choice in arguments)
    if origin is typing.Literal:
        return value in arguments
    if is_typeddict(kind):
        fields = get_type_hints(kind, include_extras=True)
        needed = {
            key for key, it in fields.items() if typing.get_origin(it) is Required
        }
        return (
            isinstance(value, dict)
            and needed <= value.keys() <= fields.keys()
            and all(fits(item, fields[key]) for key, item in value.items())
        )
    if origin in (dict, collections.abc.Mapping):
        return isinstance(value, dict)
    if origin is not None:
        return isinstance(value, list) and all(fits(it, arguments[0]) for it in value)
    return kind is typing.Any or isinstance(
        value, (int, float) if kind is float else kind
    )


module, _, name = TYPES[sys.argv[1]].rpartition(".")
sys.exit(not fits(json.load(sys.stdin), getattr(importlib.import_module(module), name)))
