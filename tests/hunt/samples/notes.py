"""Serves the page notes.html: `notes.py [BUG...]`. Each bug has the name of its oracle."""

import json
from pathlib import Path

from wire import BUGS, serve

PAGE = Path(__file__).with_name("notes.html").read_text().replace("BUGS", " ".join(sorted(BUGS)))
notes = []


def answer(request):
    if request.path == "/":
        return 200, PAGE
    if request.path != "/notes":
        return 404, "No such page"
    if request.method == "POST":
        notes.append(json.loads(request.body))
    return 200, notes


serve(answer)
