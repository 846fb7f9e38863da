"""A project to which each leaf of a plan adds a module, and a model that does it."""

import subprocess
import time
from collections.abc import Callable
from pathlib import Path

from scripted_model import Call, Json

TEST = "import leaf{0}\n\n\ndef test_leaf():\n    assert leaf{0}.VALUE == {0}\n"
QUICK = {"devagent.toml": 'checks = ["! grep -sq BROKEN leaf*.py"]\n'}


def builder(seconds: float) -> Callable[[Json], list[Call]]:
    def policy(request: Json) -> list[Call]:
        time.sleep(seconds)
        messages = request["messages"]
        n = int(messages[1]["content"].split()[2])
        turns: list[Call] = [
            ("shell", {"command": "ls"}),
            ("write", {"path": f"test_leaf{n}.py", "content": TEST.format(n)}),
            ("write", {"path": f"leaf{n}.py", "content": f"VALUE = {n}\n"}),
            ("read", {"path": f"leaf{n}.py"}),
            ("finish", {"status": "success", "summary": f"Add leaf {n}"}),
        ]
        return [turns[sum(it["role"] == "assistant" for it in messages)]]

    return policy


def commit_all(project: Path, files: dict[str, str]) -> None:
    for path, text in files.items():
        (project / path).write_text(text)
    who = "-c user.name=b -c user.email=b@example.com -c gc.auto=0"
    start = f"git init -q && git add . && git {who} commit -qmA"
    subprocess.run(start, shell=True, cwd=project, check=True)


def plan(leaves: int) -> Json:
    steps = [
        {"name": f"n{n}", "goal": f"Add leaf {n}", "paths": [f"leaf{n}.py"]}
        for n in range(leaves)
    ]
    return {"goal": "Leaves", "steps": steps}
