"""The commands that docs/recipes.md shows."""

import re
import shlex

from support.build import ROOT


def recipe(start, **values):
    """The arguments of the line `snag START...`, with those values for its keys."""
    line = re.search(rf"^snag ({start} .*)", (ROOT / "docs/recipes.md").read_text(), re.M)[1]
    words = (word.partition("=") for word in shlex.split(line))
    return [key + sign + str(values.get(key, value) if sign else "") for key, sign, value in words]
