#!/usr/bin/python3
"""Stands in for pyright, misbehaving as `mode` says. It logs its pid to `starts`."""

import json
import os
import sys
import time
from pathlib import Path


def send(**message: object) -> None:
    body = json.dumps(message).encode()
    sys.stdout.buffer.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
    sys.stdout.buffer.flush()


def log(message: str) -> None:
    send(method="window/logMessage", params={"message": message})


def answer(number: int, uri: str) -> None:
    """Every definition is on the line whose number is that of the starts so far."""
    mode = Path("mode").read_text()
    place = {"start": {"line": len(Path("starts").read_text().splitlines()) - 1}}
    if mode == "hangs":
        time.sleep(600)
    elif mode == "dies":
        sys.exit("out of luck with " + Path(".env").read_text())
    elif mode == "babbles":
        os.write(1, b"Content-Length: 5\r\n\r\nhello")
    elif mode == "boasts":
        os.write(1, b"Content-Length: 4000000000\r\n\r\n")
    elif mode == "misanswers":
        send(id=number, result=[{"uri": uri, "range": "here"}])
    elif mode == "refuses":
        send(id=number, error={"code": -32603, "message": "not today"})
    elif mode == "stumbles":
        Path("mode").write_text("works")
        send(id=number, error={"code": -32801, "message": "content modified"})
    elif mode == "rambles":
        send(
            id=number,
            result={
                "items": [{"range": place, "message": Path(".env").read_text() * 999}]
            },
        )
    elif mode == "floods":
        while True:
            log("x" * 100_000)
    elif mode == "screams":
        while True:
            os.write(2, b"x" * 100_000)
    else:
        send(id=number - 1, result=[])
        send(id=number, result={"uri": uri, "range": place})


with Path("starts").open("a") as starts:
    print(os.getpid(), file=starts)
while header := sys.stdin.buffer.readline():
    sys.stdin.buffer.readline()
    request = json.loads(sys.stdin.buffer.read(int(header.split()[1])))
    if request["method"] == "initialize":
        send(id=request["id"], result={"capabilities": {}})
    elif request["method"] == "initialized":
        Path("loading").touch()
        while Path("mode").read_text() == "loads":
            time.sleep(0.01)
        log("Found 1 source file")
    elif "id" in request:
        answer(request["id"], request["params"]["textDocument"]["uri"])
