"""Applies the study's figure style, and renders figures to reproducible bytes."""

import io

import matplotlib as mpl
import pandas as pd
import pypdfium2
from matplotlib.backends.backend_pdf import FigureCanvasPdf
from matplotlib.figure import Figure
from PIL import Image

from separatrix.config.figures import FigureConfig
from separatrix.reporting.plots.fonts import resolve_font_families
from separatrix.reporting.plots.layout import FigureSpec
from separatrix.reporting.plots.rendered_figure import RenderedFigure
from separatrix.utils.io import print_csv

_MAX_PREVIEW_WIDTH, _MAX_PREVIEW_HEIGHT = 1600, 16_000  # pixels


def apply_style(style: FigureConfig) -> None:
    """Set matplotlib's global `rcParams`. Call this before creating a figure."""
    mpl.rcdefaults()  # a user's matplotlibrc must not change the results
    mpl.rcParams.update(
        {
            "figure.figsize": (style.width_inches, 3),
            "figure.dpi": style.dpi,
            "font.family": resolve_font_families(style.font),
            "font.size": style.font_size,
            "axes.titlesize": "medium",
            "axes.titlepad": 4,
            "figure.labelsize": "medium",
            "figure.titlesize": "medium",
            "xtick.labelsize": "small",
            "ytick.labelsize": "small",
            "axes.spines.top": False,
            "axes.spines.right": False,
            "axes.linewidth": 0.6,
            "axes.formatter.useoffset": False,
            "xtick.major.size": 2,
            "ytick.major.size": 2,
            "lines.linewidth": 1.1,
            "lines.markersize": 4,
            "legend.fontsize": 0.9 * style.font_size,
            "legend.frameon": False,
            "legend.columnspacing": 1.2,
            "legend.handlelength": 2.4,
            "text.parse_math": False,  # so that $x^$ in a name stays text
            "pdf.fonttype": 42,  # embedded TrueType; journals reject Type 3
            "svg.hashsalt": "separatrix",
        }
    )


def render_figure(spec: FigureSpec, style: FigureConfig, section: str) -> RenderedFigure:
    """Render one figure.

    Parameters
    ----------
    spec : FigureSpec
    style : FigureConfig
        The style that `apply_style` had set when the figure was created.
    section : str
        The report section that shows the figure.

    Returns
    -------
    RenderedFigure
        With one file for each of `style.formats`, a CSV file of `spec.data`, and a PNG preview.
    """
    pdf = _render_pdf(spec.figure)
    image = _rasterize_pdf(pdf, style.dpi)
    files: dict[str, bytes] = {}
    if "pdf" in style.formats:
        files["pdf"] = pdf
    if "png" in style.formats:
        files["png"] = _encode_png(image, style.dpi)
    if "svg" in style.formats:
        files["svg"] = _render_svg(spec.figure)
    files["csv"] = _encode_csv(spec.data)

    fits_preview = image.width <= _MAX_PREVIEW_WIDTH and image.height <= _MAX_PREVIEW_HEIGHT
    image.thumbnail((_MAX_PREVIEW_WIDTH, _MAX_PREVIEW_HEIGHT))
    preview = files["png"] if fits_preview and "png" in files else _encode_png(image, style.dpi)
    return RenderedFigure(
        spec.name, section, spec.title, spec.caption, files, preview, image.size, style.width_inches
    )


def _render_pdf(figure: Figure) -> bytes:
    """Also freeze the layout, which the other formats reuse."""
    for ax in figure.axes:
        for axis in (ax.xaxis, ax.yaxis):
            # matplotlib measures every tick label to position even an empty axis label.
            if not axis.get_label_text():
                axis.set_label_coords(0.5, 0.5)
    stream, original_dpi = io.BytesIO(), figure.dpi
    # savefig would draw the figure a second time to compute the layout.
    FigureCanvasPdf(figure).print_pdf(stream, metadata={"CreationDate": None})
    figure.set_dpi(original_dpi)
    figure.set_layout_engine(None)
    return stream.getvalue()


def _rasterize_pdf(pdf: bytes, dpi: float) -> Image.Image:
    """This takes a tenth of the time of drawing the figure again."""
    with pypdfium2.PdfDocument(pdf) as document:
        scale = dpi / 72 * (1 - 1e-6)  # pypdfium2 rounds the pixel size up
        return document[0].render(scale=scale).to_pil().convert("RGB")


def _encode_png(image: Image.Image, dpi: float) -> bytes:
    stream = io.BytesIO()
    image.save(stream, "png", dpi=(dpi, dpi), compress_level=3)
    return stream.getvalue()


def _render_svg(figure: Figure) -> bytes:
    stream = io.BytesIO()
    figure.canvas.print_figure(stream, format="svg", metadata={"Date": None})
    return stream.getvalue()


def _encode_csv(table: pd.DataFrame) -> bytes:
    stream = io.StringIO()
    print_csv(stream, list(table.columns), table.to_numpy(object, na_value=None).tolist())
    return stream.getvalue().encode()
