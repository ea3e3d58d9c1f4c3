"""Serves the files of the working directory, for gunicorn."""

from pathlib import Path


def application(environ, start_response):
    file = Path(environ["PATH_INFO"][1:])
    start_response("200 OK", [("Content-Length", str(file.stat().st_size))])
    return environ["wsgi.file_wrapper"](file.open("rb"))
