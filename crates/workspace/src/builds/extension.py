"""Run Cargo, and put its shared library in place. Arguments: SOURCES MODULE COMMAND."""

import json
import os
import shutil
import subprocess
import sys
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

sources, module, *command = sys.argv[1:]
command += ["--message-format", "json-render-diagnostics"]
if sys.platform == "darwin":
    command += ["--", "-Clink-arg=-undefined", "-Clink-arg=dynamic_lookup"]
env = dict(os.environ, PYO3_PYTHON=sys.executable, PYO3_BUILD_EXTENSION_MODULE="1")
cargo = subprocess.run(command, env=env, stdout=subprocess.PIPE, check=False)
if cargo.returncode:
    sys.exit(cargo.returncode)
messages = [json.loads(it) for it in cargo.stdout.splitlines() if it.startswith(b"{")]
files = [name for message in messages for name in message.get("filenames", [])]
library = [name for name in files if name.endswith((".so", ".dylib"))][-1]

place = Path(sources, *module.split("."))
if (place / "__init__.py").exists():
    place /= place.name
place.parent.mkdir(parents=True, exist_ok=True)
# Python tries this suffix first, so a copy that the user built is never loaded.
place = place.with_name(place.name + EXTENSION_SUFFIXES[0])
place.unlink(missing_ok=True)
shutil.copy(library, place)
