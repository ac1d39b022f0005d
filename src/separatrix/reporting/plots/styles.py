"""Colors, dashes and markers. A name has the same style in every figure.

Optimizers are plain lines in saturated colors, models are lines with markers in muted colors,
classes are points and tints, and costs are black and gray. Dashes and markers distinguish them in
grayscale print.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from matplotlib.colors import to_rgb

from separatrix.method_registry import COST_ALIASES
from separatrix.utils.seeds import derive_seed

type ArtistStyle = dict[str, Any]  # keyword arguments for a matplotlib artist

REFERENCE_LINE_STYLE = frozendict[str, Any](color="#999999", linewidth=0.6, zorder=0)
WARNING_COLOR = "#B34700"
_MARKERS = "os^Dv<>PXh*"
_DASH_PATTERNS = [(), (4, 1.5), (1, 1), (5, 1, 1, 1), (2, 1), (7, 1.5), (3, 1, 1, 1, 1, 1)]
# The Okabe-Ito palette with a darker yellow, and three more colors.
_CLASS_COLORS = "#0072B2 #D55E00 #009E73 #CC79A7 #E69F00 #56B4E9 #202020 #7A7A00 #6A1B9A #A0A0A0"


@dataclass(frozen=True)
class Palette:
    """A sequence of styles. The index of a style is its slot."""

    names: str  # space-separated built-in names, from simple to advanced
    colors: str  # space-separated
    has_markers: bool = False

    @property
    def slots(self) -> dict[str, int]:
        return {name: slot for slot, name in enumerate(self.names.split())}

    def get_style(self, slot: int) -> ArtistStyle:
        colors = self.colors.split()
        dashes = _DASH_PATTERNS[slot % len(_DASH_PATTERNS)]
        style = {"color": colors[slot % len(colors)], "linestyle": (0, dashes) if dashes else "-"}
        if self.has_markers:
            return style | {"marker": _MARKERS[slot % len(_MARKERS)], "markersize": 3}
        return style


COST_PALETTE = Palette(
    "softmax perceptron hinge squared_hinge least_squares",
    "#111111 #555555 #333333 #777777 #444444 #666666",
)
OPTIMIZER_PALETTE = Palette(
    "gd normalized_gd momentum adam sgd cg lbfgs newton preconditioned_lbfgs proximal_gd fista "
    "proximal_newton",
    "#1845FB #17BECF #FF9500 #C849A9 #9C9C5E #2CA02C #C91F16 #2B2B2B #7F3FBF #578DFF #A96B59 "
    "#717581",
)
MODEL_PALETTE = Palette(  # Paul Tol's muted palette, and four more colors
    "logistic perceptron rbf_svm linear_svm adaline tree forest neighbours polynomial_logistic "
    "majority boosting average lasso",
    "#332288 #CC6677 #117733 #88CCEE #DDCC77 #999933 #44AA99 #AA4499 #882255 #888888 #994400 "
    "#000000 #6699CC",
    has_markers=True,
)
GENERIC_PALETTE = Palette("", "#543005 #BF812D #01665E #5AB4AC #762A83 #AF8DC3 #B2182B #4D4D4D")


def assign_styles(names: Iterable[str], palette: Palette = MODEL_PALETTE) -> dict[str, ArtistStyle]:
    """Give built-in names their fixed slots, and others a slot by hashing with linear probing."""
    builtin_slots, color_count = palette.slots, len(palette.colors.split())
    slots: dict[str, int] = {}
    for name in sorted(set(names), key=lambda name: (name not in builtin_slots, name)):
        canonical_name = name if name in builtin_slots else COST_ALIASES.get(name, name)
        preferred_slot = builtin_slots.get(canonical_name, derive_seed(0, name) % color_count)
        probed_slots = ((preferred_slot + offset) % color_count for offset in range(color_count))
        free_slots = (slot for slot in probed_slots if slot not in slots.values())
        # Once all colors are in use, later slots still differ in their dashes.
        slots[name] = next(free_slots, len(slots))
    return {name: palette.get_style(slots[name]) for name in sort_by_palette(slots, palette)}


def sort_by_palette(names: Iterable[str], palette: Palette) -> list[str]:
    """Return the unique names: built-in ones from simple to advanced, then the others."""
    slots = palette.slots
    return sorted(set(names), key=lambda name: (slots.get(name, len(slots)), name))


def get_class_color(class_index: int) -> str:
    colors = _CLASS_COLORS.split()
    return colors[class_index % len(colors)]


def get_class_style(class_index: int) -> ArtistStyle:
    return {"color": get_class_color(class_index), "marker": _MARKERS[class_index % len(_MARKERS)]}


def get_class_tint(class_index: int, strength: float = 0.2) -> tuple[float, ...]:
    """Blend the class color with white, for use as a background."""
    return tuple(1 - strength * (1 - channel) for channel in to_rgb(get_class_color(class_index)))


def build_class_legend(class_names: Iterable[str]) -> dict[str, ArtistStyle]:
    """Return legend entries that show each class as a marker without a line."""
    return {name: get_class_style(index) | {"ls": ""} for index, name in enumerate(class_names)}
