"""Font selection, and a subset of the default font that is faster to embed."""

import hashlib
import io
import uuid
from functools import cache
from pathlib import Path

import matplotlib as mpl
from fontTools import subset
from matplotlib.font_manager import FontEntry, fontManager

from separatrix.errors import error_context, make_unknown_name_error

_DEFAULT_FAMILY = "DejaVu Sans"
_SUBSET_FAMILY = "DejaVu Sans, common characters"
_GENERIC_FAMILIES = frozenset({"serif", "sans-serif", "monospace"})
_POSTSCRIPT_NAME_ID = 6
_SUBSET_CODE_POINTS = "20-7E,A0-17F,391-3C9,2010-2026,2070-207B,2190-2193,2212,2260-2265"


def resolve_font_families(font: str) -> list[str]:
    """Return a fallback list: each character is set in the first family that has its glyph."""
    installed_families = {entry.name for entry in fontManager.ttflist} - {_SUBSET_FAMILY}
    if font not in installed_families | _GENERIC_FAMILIES:
        with error_context("figures"):
            raise make_unknown_name_error("font", font, sorted(installed_families))
    if font != _DEFAULT_FAMILY:
        return [font, _DEFAULT_FAMILY]
    _register_subset_font()
    return [_SUBSET_FAMILY, _DEFAULT_FAMILY]


@cache
def _register_subset_font() -> None:
    """Register the common characters of the default font as a family.

    Each PDF embeds the glyphs that it uses. Extracting them from all 6,000 glyphs and their
    shaping tables would take a third of the rendering time.
    """
    options = subset.Options(layout_features=[], legacy_kern=True, glyph_names=True)
    options.drop_tables += ["GPOS", "GSUB", "GDEF", "MATH", "FFTM"]
    font = subset.load_font(Path(mpl.get_data_path(), "fonts/ttf/DejaVuSans.ttf"), options)
    subsetter = subset.Subsetter(options)
    subsetter.populate(unicodes=subset.parse_unicodes(_SUBSET_CODE_POINTS))
    subsetter.subset(font)
    # An SVG identifies a glyph by PostScript name and index, and subsetting changes the indices.
    for record in font["name"].names:
        if record.nameID == _POSTSCRIPT_NAME_ID:
            record.string = "DejaVuSans-Common"
    stream = io.BytesIO()
    font.save(stream)
    font.close()
    path = _store_in_cache(stream.getvalue())
    fontManager.ttflist.append(FontEntry(fname=str(path), name=_SUBSET_FAMILY, size="scalable"))


def _store_in_cache(content: bytes) -> Path:
    """Store a font under its hash. A temporary file would leak: forked jobs run no exit hooks."""
    digest = hashlib.sha256(content).hexdigest()[:16]
    path = Path(mpl.get_cachedir(), f"separatrix-{digest}.ttf")
    if not path.exists():
        partial_path = path.with_suffix(f".{uuid.uuid4().hex}")  # jobs may write concurrently
        partial_path.write_bytes(content)
        partial_path.replace(path)
    return path
