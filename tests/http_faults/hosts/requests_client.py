"""Posts to each URL in one session, and prints each body and status on a line: BODY URL..."""

import sys

import requests

with requests.Session() as session:
    for url in sys.argv[2:]:
        response = session.post(url, sys.argv[1])
        print(response.text, response.status_code)
