"""Serves the package `adder` on loopback, to each ecosystem's installers.

It prints its address, and ends with its input.
Version 1.0.0 has a bug, which 1.2.0 mends. Everything below /locked/ wants a login.
"""

import base64
import gzip
import hashlib
import io
import json
import sys
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

SUMS = {"1.0.0": "a - b", "1.2.0": "a + b"}
LOGIN = "Basic " + base64.b64encode(b"me:hunter2").decode()
pages: dict[str, bytes] = {}


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self) -> None:
        page = self.page()
        self.send_response(200 if page else 401 if self.is_refused() else 404)
        self.send_header(
            "Content-Type",
            "text/html" if self.path.endswith("/") else "application/json",
        )
        self.send_header("Content-Length", str(len(page)))
        self.end_headers()

    def do_GET(self) -> None:
        self.do_HEAD()
        self.wfile.write(self.page())

    def is_refused(self) -> bool:
        has_login = self.headers["Authorization"] == LOGIN
        return self.path.startswith("/locked/") and not has_login

    def page(self) -> bytes:
        path = self.path.removeprefix("/locked")
        return b"" if self.is_refused() else pages.get(path, b"")


def zipped(files: dict[str, str]) -> bytes:
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return out.getvalue()


def tarred(files: dict[str, str]) -> bytes:
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return gzip.compress(out.getvalue())


def python() -> None:
    links = ""
    for version, total in SUMS.items():
        info, wheel = f"adder-{version}.dist-info", f"/adder-{version}-py3-none-any.whl"
        files = {
            "adder.py": f"def add(a, b):\n    return {total}\n",
            f"{info}/METADATA": "Metadata-Version: 2.1\nName: adder\n"
            f"Version: {version}\n",
            f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n",
        }
        record = "".join(f"{name},,\n" for name in [*files, f"{info}/RECORD"])
        pages[wheel] = zipped({**files, f"{info}/RECORD": record})
        digest = hashlib.sha256(pages[wheel]).hexdigest()
        links += f'<a href="{wheel}#sha256={digest}">{wheel[1:]}</a>'
    pages["/python/adder/"] = f"<!DOCTYPE html>{links}".encode()


def node(address: str) -> None:
    versions = {}
    for version, total in SUMS.items():
        manifest, path = (
            {"name": "adder", "version": version},
            f"/node/adder/-/adder-{version}.tgz",
        )
        code = f"exports.add = (a, b) => {total};"
        pages[path] = tarred(
            {"package/package.json": json.dumps(manifest), "package/index.js": code}
        )
        dist = {
            "tarball": address + path,
            "shasum": hashlib.sha1(pages[path]).hexdigest(),
        }
        versions[version] = {**manifest, "dist": dist}
    listing = {
        "name": "adder",
        "dist-tags": {"latest": max(SUMS)},
        "versions": versions,
        "time": dict.fromkeys(SUMS, "2020-01-01T00:00:00.000Z"),
    }
    pages["/node/adder"] = json.dumps(listing).encode()


def cargo(address: str) -> None:
    lines = []
    for version, total in SUMS.items():
        top = f"adder-{version}"
        manifest = f'[package]\nname = "adder"\nversion = "{version}"\n'
        code = f"pub fn add(a: i32, b: i32) -> i32 {{ {total} }}"
        crate = tarred({f"{top}/Cargo.toml": manifest, f"{top}/src/lib.rs": code})
        pages[f"/crates/adder/{version}/download"] = crate
        checksum = hashlib.sha256(crate).hexdigest()
        lines.append(
            json.dumps(
                {
                    "name": "adder",
                    "vers": version,
                    "deps": [],
                    "features": {},
                    "cksum": checksum,
                }
            )
        )
    pages["/cargo/config.json"] = json.dumps({"dl": f"{address}/crates"}).encode()
    pages["/cargo/ad/de/adder"] = "\n".join(lines).encode()


def go() -> None:
    module = "example.test/adder"
    for version, total in SUMS.items():
        stem, top, manifest = (
            f"/go/{module}/@v/v{version}",
            f"{module}@v{version}",
            f"module {module}\n",
        )
        code = f"package adder\nfunc Add(a, b int) int {{ return {total} }}\n"
        pages[f"{stem}.info"] = json.dumps({"Version": f"v{version}"}).encode()
        pages[f"{stem}.mod"] = manifest.encode()
        pages[f"{stem}.zip"] = zipped(
            {f"{top}/go.mod": manifest, f"{top}/adder.go": code}
        )


def composer(address: str) -> None:
    versions = {}
    for version, total in SUMS.items():
        path = f"/php/adder-{version}.zip"
        code = f"<?php function add($a, $b) {{ return ${total.replace('b', '$b')}; }}"
        pages[path] = zipped({"adder/add.php": code})
        versions[version] = {
            "name": "own/adder",
            "version": version,
            "dist": {"type": "zip", "url": address + path},
            "autoload": {"files": ["add.php"]},
        }
    listing = {"packages": {"own/adder": versions}}
    pages["/php/packages.json"] = json.dumps(listing).encode()


def java() -> None:
    for name in ["junit4", "hamcrest"]:
        jar = Path(f"/usr/share/java/{name}.jar")
        info = f'<info organisation="own" module="{name}" revision="1"/>'
        module = f'<ivy-module version="2.0">{info}</ivy-module>'
        if jar.exists():
            pages[f"/java/own/{name}/1/{name}-1.jar"] = jar.read_bytes()
            pages[f"/java/own/{name}/1/ivy-1.xml"] = module.encode()


server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
own_address = f"http://127.0.0.1:{server.server_port}"
python()
node(own_address)
cargo(own_address)
go()
composer(own_address)
java()
threading.Thread(target=server.serve_forever, daemon=True).start()
print(own_address, flush=True)
sys.stdin.read()
