"""The other samples with their bugs fixed."""

import shop


def first_answer(method, targets):
    for target in targets:
        try:
            return shop.call(server.port, method, target)
        except shop.Unavailable:
            print(target, "failed")
    return None


server = shop.Shop().start()
assert first_answer("GET", ["/prices", "/cached-prices"]) in (None, shop.CATALOGUE)
paid = first_answer("POST", ["/charge?key=order-1"] * 2)
assert len(server.charges) == 1 if paid else len(server.charges) <= 1
