"""Start the watchdog. In a project this file is `.aido/watchdog/__main__.py`.

It runs the module `loader` from `source.txt`, which documents the cache format. This file is
compiled on every call, so it is short. Any Python can parse it, so an unsupported version exits
before the payload is read, and the hook entry tries the next interpreter.
"""

import marshal
import os
import sys

if __name__ == "__main__":
    if sys.hexversion < 0x03090000:
        sys.exit("The aidokit watchdog needs Python 3.9 or later.")
    from _imp import source_hash

    directory = os.path.dirname(os.path.abspath(__file__))
    source_path = directory + "/source.txt"
    cache_path = directory + "/__pycache__/source." + str(sys.hexversion) + sys.implementation.name
    stat = os.stat(source_path)
    signature = stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, stat.st_ino
    cache = None
    try:
        cache = open(cache_path, "rb", 0)
        checksum, size = cache.read(8), int.from_bytes(cache.read(3), "big")
        data = cache.read(size)
        index = marshal.loads(data) if source_hash(0, data) == checksum else {}
    except OSError:
        index = {}
    if index.get("stamp") == signature:
        code = index["loader"]
    else:
        with open(source_path, encoding="utf-8") as file:
            text = file.read().split("\n#### module aidokit_watchdog/loader.py\n")[1]
        code = compile(text.partition("\n#### module ")[0], "aidokit_watchdog/loader.py", "exec")
    loader = {}  # type: ignore[var-annotated]
    exec(code, loader)
    loader["main"](loader["Loader"](source_path, signature, code, cache_path, cache, index))
