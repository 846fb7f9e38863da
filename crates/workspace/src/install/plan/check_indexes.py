"""Stop an install if one of its indexes refuses, or does not answer.

pip, Poetry and PDM would go on to their next index, where anyone may have published
a package under a private one's name. The argument describes the project, in JSON.
"""

from __future__ import annotations

import base64
import configparser
import json
import netrc
import os
import re
import ssl
import sys
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

REFUSES = 77
IS_DOWN = 69
HOME = Path.home()
SETTINGS = [
    Path(os.environ.get("XDG_CONFIG_HOME") or HOME / ".config"),
    HOME / "Library/Application Support",
]


class Index(NamedTuple):
    url: str
    login: tuple[str, str] = ("", "")
    is_one_page: bool = False


def read_sections(files: list[Path]) -> dict[str, dict[str, str]]:
    """Read INI, and TOML that is as plain. A later file overrides an earlier."""
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    for file in files:
        try:
            parser.read(file)
        except configparser.Error:
            # The parser keeps the lines that it understood.
            continue
    return {
        name.replace('"', ""): {
            key.replace("_", "-"): value.strip("\"'")
            for key, value in parser[name].items()
        }
        for name in parser.sections()
    }


def with_variables(settings: dict[str, str], prefix: str) -> Index:
    def value(key: str) -> str:
        variable = re.sub(r"\W", "_", f"{prefix}_{key}").upper()
        return os.environ.get(variable) or os.path.expandvars(settings.get(key, ""))

    is_one_page = settings.get("type") == "find_links"
    return Index(value("url"), (value("username"), value("password")), is_one_page)


def of_poetry(sources: list[dict[str, str]]) -> list[Index]:
    logins = read_sections([folder / "pypoetry/auth.toml" for folder in SETTINGS])
    return [
        with_variables(
            {**logins.get(f"http-basic.{source.get('name')}", {}), **source},
            f"POETRY_HTTP_BASIC_{source.get('name')}",
        )
        for source in sources
        # Only the packages that name such a source come from it, and from no other.
        if source.get("priority") != "explicit"
    ]


def of_pdm(sources: list[dict[str, str]]) -> list[Index]:
    files = [folder / "pdm/config.toml" for folder in SETTINGS] + [Path("pdm.toml")]
    named = {
        name.split(".", 1)[1]: settings
        for name, settings in read_sections(files).items()
        if name.startswith("pypi.")
    }
    for source in sources:
        name = source.get("name", "")
        named[name] = {**named.get(name, {}), **source}
    if set(named) <= {"pypi"}:
        return []
    return [with_variables(named[name], f"PDM_PYPI_{name}") for name in named]


def of_pip(options: list[str]) -> list[Index]:
    files = [Path("/etc/pip.conf"), HOME / ".pip/pip.conf"]
    files += [folder / "pip/pip.conf" for folder in SETTINGS]
    named = os.environ.get("PIP_CONFIG_FILE")
    if named:
        files = [] if named == os.devnull else [*files, Path(named)]
    sections = read_sections(files)
    settings = {**sections.get("global", {}), **sections.get("install", {})}
    urls = {}
    for key in ["index-url", "extra-index-url", "find-links"]:
        variable = "PIP_" + key.replace("-", "_").upper()
        urls[key] = os.environ.get(variable, settings.get(key, "")).split()
    for option in options:
        flag, *values = re.split(r"[\s=]+", option, maxsplit=1)
        key = {"-i": "index-url", "-f": "find-links"}.get(flag, flag.lstrip("-"))
        if key in urls and values:
            kept = [] if key == "index-url" else urls[key]
            urls[key] = [*kept, os.path.expandvars(values[0].split()[0])]
    if not urls["extra-index-url"] and not urls["find-links"]:
        return []
    return [
        Index(url, is_one_page=key == "find-links") for key in urls for url in urls[key]
    ]


def login_for(index: Index) -> tuple[str, str]:
    parts = urlsplit(index.url)
    if parts.username:
        return unquote(parts.username), unquote(parts.password or "")
    if any(index.login):
        return index.login
    try:
        known = netrc.netrc(os.environ.get("NETRC")).authenticators(
            parts.hostname or ""
        )
    except (OSError, netrc.NetrcParseError):
        known = None
    return (known[0], known[2] or "") if known else ("", "")


def without_login(url: str) -> str:
    parts = urlsplit(url)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()


def status(index: Index, package: str) -> int:
    """Ask for a package's page, or with "" for the index's own. 0 means no answer."""
    url = without_login(index.url)
    if not index.is_one_page:
        url = f"{url.rstrip('/')}/{package}".rstrip("/") + "/"
    request = urllib.request.Request(url)
    login = login_for(index)
    if any(login):
        token = base64.b64encode(":".join(login).encode()).decode()
        request.add_unredirected_header("Authorization", f"Basic {token}")
    context = ssl.create_default_context()
    try:
        for name in ["PIP_CERT", "REQUESTS_CA_BUNDLE"]:
            if os.path.isfile(os.environ.get(name, "")):
                context.load_verify_locations(os.environ[name])
        with urllib.request.urlopen(request, timeout=30, context=context):
            return 200
    except urllib.error.HTTPError as error:
        return error.code
    except OSError:
        return 0


def check(index: Index, packages: list[str]) -> None:
    asked = packages if packages and not index.is_one_page else [""]
    with ThreadPoolExecutor(8) as pool:
        statuses = set(pool.map(lambda package: status(index, package), asked))
    # A public bucket answers 403 for whatever it does not have.
    if {200, 403} <= statuses and status(index, "devagent-no-such-package") == 403:
        statuses.remove(403)
    url = without_login(index.url)
    risk = "and a package of the same name could come from another index"
    if statuses & {401, 403}:
        print(f"{url} wants a login, {risk}")
        sys.exit(REFUSES)
    if any(code in (0, 407, 429) or code >= 500 for code in statuses):
        print(f"{url} does not answer, {risk}")
        sys.exit(IS_DOWN)


project = json.loads(sys.argv[1])
if project["manager"] == "pip":
    indexes = of_pip(project["options"])
elif project["manager"] == "pdm":
    indexes = of_pdm(project["sources"] or [])
else:
    indexes = of_poetry(project["sources"] or [])
for each in indexes:
    if each.url.startswith(("http://", "https://")):
        check(each, project["packages"])
