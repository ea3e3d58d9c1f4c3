"""Planted bug: a read with no timeout."""

import shop

try:
    shop.call(shop.find_port(), "GET", "/catalogue", read_timeout_s=None)
except shop.Unavailable:
    print("the catalogue is unavailable")
