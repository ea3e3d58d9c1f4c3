"""What the web servers of the tests serve.

| Route | Answer |
|---|---|
| `/`, `/hello` | HELLO, with `X-Served-By` naming the server |
| `/json` | JSON, as application/json |
| `/chunked` | CHUNKS, chunked; nginx chooses its own chunk boundaries |
| `/gzip` | TEXT, gzipped if the request accepts that |
| `/echo` | the request's body; nginx passes this to a Python server that is not preloaded |
| `/headers` | the request's headers as a JSON object with lower-case names; nginx likewise |
| `/status/N` | that status; nginx likewise |
| `/files/NAME` | FILES[NAME], through sendfile on nginx and Python |
"""

import random

HELLO = b"hello from a host\n"
JSON = b'{"id": 7, "name": "Ada", "active": true, "tags": ["a", "b"], "price": 12.5}\n'
CHUNKS = [b"the quick br", b"own fox jumps ", b"over the lazy dog\n"]
TEXT = b"the quick brown fox jumps over the lazy dog\n" * 50


def noise(size, seed=0):
    """Bytes in which any loss or reordering shows. A shorter run is the start of a longer one."""
    return random.Random(seed).randbytes(size + -size % 4)[:size]


FILES = {"1kB": noise(1000, 1), "100kB": noise(100_000, 2), "1MB": noise(1_000_000, 3)}


def write_site(root):
    """Fills a document root. The servers read even the fixed answers from it."""
    pages = {"hello": HELLO, "json": JSON, "gzip": TEXT, "chunked": b"".join(CHUNKS),
             "chunks": b"|".join(CHUNKS), "index.html": HELLO}
    pages.update((f"files/{name}", content) for name, content in FILES.items())
    (root / "files").mkdir(parents=True)
    for name, content in pages.items():
        (root / name).write_bytes(content)
    for path in [root, *root.rglob("*")]:
        path.chmod(0o755 if path.is_dir() else 0o644)
