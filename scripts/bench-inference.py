#!/usr/bin/env python3
"""Time the embedded engine and llama.cpp in turns on one GGUF file.

Needs llama-cpp-python, built on this machine, and cargo. Exits with 1 if the
embedded engine's median is below llama.cpp's best, for prompt or for output.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

try:
    import llama_cpp  # type: ignore[import-not-found, unused-ignore]
    import numpy as np  # type: ignore[import-not-found, unused-ignore]
except ImportError as error:
    sys.exit(f"{error}: run `pip install llama-cpp-python` first")

ROOT = Path(__file__).resolve().parent.parent
EMBEDDED = "embedded"


class Engine(Protocol):
    """A loaded model, in the process `pid`."""

    pid: int

    def read(self, prompt: list[int]) -> None:
        """Read a prompt that shares no prefix with the last one."""

    def write(self, count: int) -> list[int]:
        """Write the likeliest tokens, one pass each."""


class Embedded:
    """The `speed` example of the inference crate."""

    def __init__(self, program: Path, model: Path, threads: int) -> None:
        self.process = subprocess.Popen(
            [str(program.resolve()), str(model), str(threads)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.pid = self.process.pid

    def read(self, prompt: list[int]) -> None:
        self.order({"read": prompt})

    def write(self, count: int) -> list[int]:
        return self.order({"write": count})[-count:]

    def order(self, order: dict[str, object]) -> list[int]:
        assert self.process.stdin and self.process.stdout
        print(json.dumps(order), file=self.process.stdin, flush=True)
        answer = self.process.stdout.readline()
        if not answer:
            sys.exit("the embedded engine stopped; its reason is above")
        return [int(token) for token in json.loads(answer)]


class LlamaCpp:
    """llama.cpp, without its sampler."""

    def __init__(self, model: Path, threads: int, context: int, flash: bool) -> None:
        self.llama = llama_cpp.Llama(
            str(model),
            n_ctx=context,
            n_threads=threads,
            n_threads_batch=threads,
            flash_attn=flash,
            verbose=False,
        )
        self.pid = os.getpid()

    def read(self, prompt: list[int]) -> None:
        self.llama.reset()
        self.llama.eval(prompt)

    def write(self, count: int) -> list[int]:
        tokens = []
        for _ in range(count):
            scores = llama_cpp.llama_get_logits_ith(self.llama.ctx, -1)
            logits = np.ctypeslib.as_array(scores, (self.llama.n_vocab(),))
            tokens.append(int(logits.argmax()))
            self.llama.eval(tokens[-1:])
        return tokens


@dataclass
class Results:
    """One engine's tokens per second in each round, and what it wrote."""

    prompt: list[float] = field(default_factory=list)
    output: list[float] = field(default_factory=list)
    texts: list[list[int]] = field(default_factory=list)


def build() -> Path:
    command = ["cargo", "build", "--release", "-p", "devagent-inference"]
    command += ["--example", "speed", "--message-format=json-render-diagnostics"]
    lines = subprocess.check_output(command, cwd=ROOT, text=True).splitlines()
    programs = (json.loads(line).get("executable") for line in lines)
    return Path(next(filter(None, programs)))


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def make_prompts(peer: LlamaCpp, count: int, length: int) -> list[list[int]]:
    """Cut prompts from this script, each with a first token of its own."""
    source = peer.llama.tokenize(Path(__file__).read_bytes())
    text = source * (length // len(source) + 2)
    starts = [source.index(token) for token in dict.fromkeys(source)]
    return [text[starts[turn % len(starts)] :][:length] for turn in range(count)]


def measure(
    engines: dict[str, Engine], prompts: list[list[int]], output: int, cpu: bool
) -> dict[str, Results]:
    def clock(engine: Engine) -> float:
        return cpu_seconds(engine.pid) if cpu else time.perf_counter()

    for engine in engines.values():
        engine.read(prompts[0][:32])
        engine.write(2)
    results = {name: Results() for name in engines}
    order = list(engines)
    for prompt in prompts[1:]:
        for name in order:
            engine, result = engines[name], results[name]
            start = clock(engine)
            engine.read(prompt)
            middle = clock(engine)
            result.texts.append(engine.write(output))
            result.output.append(output / (clock(engine) - middle))
            result.prompt.append(len(prompt) / (middle - start))
        order.append(order.pop(0))
    return results


def shared_start(one: list[int], other: list[int]) -> int:
    """Rounding parts two sound engines at a near tie; a broken one parts at once."""
    pairs = enumerate(zip(one, other, strict=True))
    return next((index for index, (a, b) in pairs if a != b), len(one))


def report(results: dict[str, Results]) -> bool:
    """Print the table, and tell whether the embedded engine kept up."""

    def cell(speeds: list[float]) -> str:
        median = statistics.median(speeds)
        return f"{median:.1f} ({min(speeds):.1f} to {max(speeds):.1f})"

    ours = results[EMBEDDED]
    print("| engine | prompt, tokens/s | output, tokens/s | tokens alike, by round |")
    print("| --- | --- | --- | --- |")
    for name, result in results.items():
        alike = ", ".join(map(str, map(shared_start, result.texts, ours.texts)))
        speeds = f"{cell(result.prompt)} | {cell(result.output)}"
        print(f"| {name} | {speeds} | {alike} |")
    peers = [result for name, result in results.items() if name != EMBEDDED]
    median = statistics.median
    prompt = median(ours.prompt) / max(median(peer.prompt) for peer in peers)
    output = median(ours.output) / max(median(peer.output) for peer in peers)
    print(f"\nAgainst llama.cpp's best: prompt {prompt:.2f}x, output {output:.2f}x")
    return min(prompt, output) >= 1


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="a GGUF file")
    parser.add_argument("--prompt", type=positive, default=512, help="tokens to read")
    parser.add_argument("--output", type=positive, default=64, help="tokens to write")
    parser.add_argument("--rounds", type=positive, default=5)
    parser.add_argument("--threads", type=positive, default=os.cpu_count() or 1)
    parser.add_argument("--program", type=Path, help="a built `speed` example")
    parser.add_argument(
        "--cpu-time",
        action="store_true",
        help="count CPU seconds (Linux); for a busy machine, with --threads 1",
    )
    args = parser.parse_args()
    if not args.model.is_file():
        parser.error(f"{args.model} is not a file")

    program, context = args.program or build(), args.prompt + args.output + 2
    peer = LlamaCpp(args.model, args.threads, context, flash=False)
    embedded = Embedded(program, args.model, args.threads)
    engines: dict[str, Engine] = {
        EMBEDDED: embedded,
        "llama.cpp": peer,
        "llama.cpp, flash attention": LlamaCpp(
            args.model, args.threads, context, flash=True
        ),
    }
    features = llama_cpp.llama_print_system_info().decode()
    print(f"llama-cpp-python {llama_cpp.__version__}: {features}")
    print(
        f"{args.model}: {args.prompt} tokens in, {args.output} out, "
        f"{args.threads} threads; median (range) of {args.rounds} rounds "
        f"in {'CPU' if args.cpu_time else 'wall-clock'} time\n"
    )
    with embedded.process:
        prompts = make_prompts(peer, args.rounds + 1, args.prompt)
        results = measure(engines, prompts, args.output, args.cpu_time)
    return 0 if report(results) else 1


if __name__ == "__main__":
    sys.exit(main())
