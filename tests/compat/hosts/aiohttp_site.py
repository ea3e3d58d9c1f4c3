"""Serves the files of the working directory: PORT."""

import sys

from aiohttp import web

application = web.Application()
application.router.add_static("/", ".")
web.run_app(application, host="127.0.0.1", port=int(sys.argv[1]), print=None)
