"""Serves the package `adder` on loopback, to pip, uv, npm, cargo and go.

It prints its address, and ends with its input.
Version 1.0.0 has a bug, which 1.2.0 mends.
"""

import gzip
import hashlib
import io
import json
import sys
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SUMS = {"1.0.0": "a - b", "1.2.0": "a + b"}
pages: dict[str, bytes] = {}


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self) -> None:
        page = pages.get(self.path, b"")
        self.send_response(200 if page else 404)
        self.send_header(
            "Content-Type",
            "text/html" if self.path.endswith("/") else "application/json",
        )
        self.send_header("Content-Length", str(len(page)))
        self.end_headers()

    def do_GET(self) -> None:
        self.do_HEAD()
        self.wfile.write(pages.get(self.path, b""))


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
        links += f'<a href="{wheel}">{wheel[1:]}</a>'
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


server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
own_address = f"http://127.0.0.1:{server.server_port}"
python()
node(own_address)
cargo(own_address)
go()
threading.Thread(target=server.serve_forever, daemon=True).start()
print(own_address, flush=True)
sys.stdin.read()
