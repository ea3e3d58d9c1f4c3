"""The commands that the manual's recipes show."""

import re
import shlex

from support.build import ROOT


def recipe(page, start, **values):
    """The arguments of the page's line `snag START...`, with those values for its keys."""
    line = re.search(rf"^snag ({start} .*)", (ROOT / "docs" / page).read_text(), re.M)[1]
    words = (word.partition("=") for word in shlex.split(line))
    return [key + sign + str(values.get(key, value) if sign else "") for key, sign, value in words]
