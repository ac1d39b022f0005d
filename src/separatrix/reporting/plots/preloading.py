"""Triggers the imports that rendering would otherwise repeat in each forked worker."""

import io

import pandas as pd
from matplotlib.backend_bases import get_registered_canvas_class
from PIL import GifImagePlugin, Image, WebPImagePlugin  # noqa: F401

from separatrix.method_registry import list_builtin_methods, resolve_method
from separatrix.models.registry import FAMILIES


def preload_deferred_imports() -> None:
    get_registered_canvas_class("svg")
    Image.new("RGB", (1, 1)).save(io.BytesIO(), "png")
    # pandas imports the modules behind these methods at their first call.
    table = pd.DataFrame({"row": ["a"], "column": ["b"], "value": [0.0]})
    table.pivot(index="row", columns="column", values="value").to_dict()
    for kind in ("cost", "optimizer"):
        for name in list_builtin_methods(kind):
            resolve_method(kind, name)
    for registration in FAMILIES.values():
        registration.import_class()
