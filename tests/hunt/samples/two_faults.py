"""Planted bug: the fallback, which only runs after a failure, handles none of its own."""

import shop

port = shop.find_port()
try:
    shop.call(port, "GET", "/prices")
except shop.Unavailable:
    shop.call(port, "GET", "/cached-prices")
