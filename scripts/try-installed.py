#!/usr/bin/env python3
"""Has an installed devagent run `fix tests` and `serve`, away from the checkout.

Usage: try-installed.py DEVAGENT
The model is scripted, so this shows only that the installation is whole.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import urllib.parse
import urllib.request
from pathlib import Path

from scripted_model import Call, Json, ScriptedModel

EXAMPLE = Path(__file__).resolve().parent.parent / "examples/stats"


def builder(request: Json) -> list[Call]:
    if request["messages"][-1]["role"] == "tool":
        return [("finish", {"status": "success", "summary": "Mend the mean"})]
    edit = {"old": "(len(values) - 1)", "new": "len(values)"}
    return [("edit", {"path": "stats.py", "edits": [edit]})]


def fix_tests(devagent: list[str], env: dict[str, str]) -> None:
    with ScriptedModel(builder) as model:
        flags = ["--model=compat/scripted", f"--base-url={model.url}", "--no-review"]
        command = [*devagent, "fix", "tests", "--json", *flags]
        ran = subprocess.run(command, env=env, cwd="/", capture_output=True, text=True)
    if ran.returncode or json.loads(ran.stdout.splitlines()[-1])["verdict"] != "proven":
        sys.exit(f"`fix tests` was not proven:\n{ran.stdout}{ran.stderr}")
    print("fix tests: proven")


def serve(devagent: list[str], env: dict[str, str]) -> None:
    command = [*devagent, "serve", "--port=0", "--no-open"]
    with subprocess.Popen(command, env=env, cwd="/", stdout=subprocess.PIPE) as server:
        try:
            assert server.stdout
            address = server.stdout.readline().decode().strip()
            browser = urllib.request.build_opener(
                urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor()
            )
            page = browser.open(address, timeout=30).read().decode()
            assets = re.findall(r'(?:src|href)="(/[^"]+\.(?:js|css)[^"]*)"', page)
            if not assets:
                sys.exit(f"`serve` gave a page with no script or style:\n{page}")
            for asset in assets:
                browser.open(urllib.parse.urljoin(address, asset), timeout=30).read()
        finally:
            server.terminate()
    print(f"serve: the page and its {len(assets)} files load")


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        project = Path(folder, "stats")
        shutil.copytree(EXAMPLE, project)
        subprocess.run(["git", "init", "-q", project], check=True)
        env = {k: v for k, v in os.environ.items() if not k.startswith("DEVAGENT_")}
        env |= {"DEVAGENT_HOME": f"{folder}/data", "XDG_CONFIG_HOME": folder}
        env |= {"DEVAGENT_LOCAL_SERVERS": "none", "HF_HUB_OFFLINE": "1"}
        devagent = [os.path.abspath(sys.argv[1]), "-C", str(project)]
        fix_tests(devagent, env)
        serve(devagent, env)


if __name__ == "__main__":
    main()
