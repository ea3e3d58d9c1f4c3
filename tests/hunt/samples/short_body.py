"""Planted bug: a body that ends early is taken as whole. With `fixed`, it is not."""

import sys

import shop

try:
    body = shop.call(shop.find_port(), "GET", "/catalogue", check_length="fixed" in sys.argv)
except shop.Unavailable:
    sys.exit(0)
if body != shop.CATALOGUE:
    sys.exit(f"stored a wrong catalogue: {body!r}")
