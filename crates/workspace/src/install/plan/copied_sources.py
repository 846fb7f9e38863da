"""Print the folders in the repository of which a copy, and no link, was installed.

The argument is the top of the repository.
"""

import json
import sys
import sysconfig
from pathlib import Path
from urllib.parse import unquote, urlsplit

top = Path(sys.argv[1]).resolve()
for record in Path(sysconfig.get_path("purelib")).glob("*.dist-info/direct_url.json"):
    origin = json.loads(record.read_text())
    source = Path(unquote(urlsplit(origin["url"]).path)).resolve()
    is_copy = "dir_info" in origin and not origin["dir_info"].get("editable")
    if is_copy and top in [source, *source.parents] and source.is_dir():
        print(source)
