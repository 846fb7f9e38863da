"""A Chat Completions server on this machine, whose tool calls a function chooses."""

import contextlib
import json
import threading
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Json = dict[str, Any]
Call = tuple[str, Json]


class ScriptedModel(ThreadingHTTPServer):
    """It serves until the `with` block that it is used in ends."""

    def __init__(
        self,
        policy: Callable[[Json], list[Call]],
        context: int = 200_000,
        host: str = "127.0.0.1",
    ):
        super().__init__((host, 0), Handler)
        self.policy, self.context = policy, context
        self.requests: list[Json] = []
        # Gives the usage that a reply reports. Without one, the client estimates it.
        self.bill: Callable[[Json], Json] | None = None
        self.url = f"http://{host}:{self.server_port}/v1"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    server: ScriptedModel

    def handle(self) -> None:
        # Clients are killed on purpose, also in the middle of a request.
        with contextlib.suppress(ConnectionError, json.JSONDecodeError):
            super().handle()

    def do_GET(self) -> None:
        props = {"default_generation_settings": {"n_ctx": self.server.context}}
        self.answer("application/json", json.dumps(props))

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.requests.append(request)
        calls = [
            {
                "index": at,
                "id": f"call_{len(self.server.requests)}_{at}",
                "type": "function",
                "function": {"name": name, "arguments": json.dumps(arguments)},
            }
            for at, (name, arguments) in enumerate(self.server.policy(request))
        ]
        choice = {"delta": {"tool_calls": calls}, "finish_reason": "tool_calls"}
        usage = {"usage": self.server.bill(request)} if self.server.bill else {}
        chunk = json.dumps({"choices": [choice]} | usage)
        self.answer("text/event-stream", f"data: {chunk}\n\ndata: [DONE]\n\n")

    def answer(self, kind: str, body: str) -> None:
        self.send_response(200)
        self.send_header("content-type", kind)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, format: str, *args: object) -> None:
        """Requests are not logged."""
