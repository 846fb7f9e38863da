"""The greeting, from the Rust library."""

import ctypes
import sys
from pathlib import Path

_FOLDER = Path(__file__).parent / "../hello-rs/target/debug"
_FILE = "libhello_rs.dylib" if sys.platform == "darwin" else "libhello_rs.so"
_library = ctypes.CDLL(str(_FOLDER / _FILE))


def _call(name: str, text: str) -> str:
    function = getattr(_library, name)
    function.restype = ctypes.c_void_p
    answer = ctypes.c_void_p(function(text.encode()))
    try:
        return ctypes.string_at(answer).decode()
    finally:
        _library.hello_free(answer)


def greet(name: str = "") -> str:
    """Greet somebody, or the world if the name is blank."""
    return _call("hello_greet", name)
