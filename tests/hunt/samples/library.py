"""The server of library.yaml: `library.py [BUG...]`. It asks the shop at $SHOP_PORT for prices."""

import json
import os
import threading

import shop
from wire import BUGS, serve

books = {}
shop_has_failed = False


def with_ids(book, number):
    sequel = {"sequel": with_ids(book["sequel"], 0)} if "sequel" in book else {}
    return {**book, **sequel, "id": number}


def add(request):
    try:
        book = with_ids(json.loads(request.body), len(books) + 1)
    except ValueError:
        return 400, {"error": "not JSON"}
    if "long-title" in BUGS and len(book["title"]) > 20:
        os.abort()
    if "no-null" in BUGS and book.get("pages", 1) is None:
        return 422, {"error": "pages must be a number"}
    books[book["id"]] = book
    if "text-pages" in BUGS and (book.get("pages") or 0) > 999:
        return 201, {**book, "pages": f"{book['pages']:,}"}
    return 201, book


def listing(request):
    limit = int(request.query.get("limit", ["10"])[0])
    if "zero-limit" in BUGS and limit == 0:
        threading.Event().wait()
    kept = [book for book in books.values() if book or "stale-list" in BUGS]
    return 200, [dict(book) for book in kept][:limit]


def prices():
    global shop_has_failed
    if "SHOP_PORT" not in os.environ:
        return 200, []
    if "stays-broken" in BUGS and shop_has_failed:
        return 503, {"error": "the shop is away"}
    try:
        shop.call(int(os.environ["SHOP_PORT"]), "GET", "/prices",
                  None if "no-timeout" in BUGS else shop.TIMEOUT_S)
    except shop.Unavailable:
        if "fragile" in BUGS:
            os.abort()
        shop_has_failed = True
        return 503, {"error": "the shop is away"}
    return 200, []


def answer(request):
    if request.path == "/api/prices":
        return prices()
    if request.path == "/api/books":
        return add(request) if request.method == "POST" else listing(request)
    number = int(request.path.removeprefix("/api/books/"))
    if not books.get(number):
        return 404, {"error": "no such book"}
    if request.method == "GET":
        return 200, books[number]
    books[number] = None
    return 204, None


serve(answer)
