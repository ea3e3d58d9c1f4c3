"""Planted bug: a retry with no idempotency key."""

import sys

import shop

server = shop.Shop().start()
for attempt in range(2):
    try:
        shop.call(server.port, "POST", "/charge")
        break
    except shop.TimedOut:
        break
    except shop.Unavailable:
        print("retrying")
if len(server.charges) > 1:
    sys.exit("charged twice")
