"""Compresses the embedded images, so that the report is small enough to send by e-mail."""

import io
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from PIL import Image

from separatrix.reporting.plots.rendered_figure import RenderedFigure

MAX_TOTAL_BYTES = 9_000_000  # before Base64 encoding, which adds a third
_SCALES = (None, 0.8, 0.6, 0.4, 0.25, 0.1)  # None: lossless compression at the original size


def shrink_thumbnails(
    dataset_figures: dict[str, list[RenderedFigure]],
    max_bytes: int = MAX_TOTAL_BYTES,
    threads: int = 1,
) -> dict[str, list[RenderedFigure]]:
    """Compress previews, the largest first, until their total size is at most `max_bytes`.

    Previews are downscaled only if lossless compression of all of them is not enough.
    """
    result = {dataset: list(figures) for dataset, figures in dataset_figures.items()}
    originals = {
        (dataset, index): figure
        for dataset, figures in dataset_figures.items()
        for index, figure in enumerate(figures)
    }
    excess_bytes = sum(len(figure.preview) for figure in originals.values()) - max_bytes
    if excess_bytes <= 0:
        return result
    largest_first = sorted(originals, key=lambda key: -len(originals[key].preview))
    with ThreadPoolExecutor(threads) as pool:
        attempts = [
            (key, pool.submit(_compress_preview, originals[key], scale))
            for scale in _SCALES
            for key in largest_first
        ]
        for (dataset, index), future in attempts:
            compressed = future.result()
            saved_bytes = len(result[dataset][index].preview) - len(compressed.preview)
            if saved_bytes > 0:
                result[dataset][index] = compressed
                excess_bytes -= saved_bytes
            if excess_bytes <= 0:
                pool.shutdown(cancel_futures=True)
                break
    return result


def _compress_preview(figure: RenderedFigure, scale: float | None) -> RenderedFigure:
    image, stream = Image.open(io.BytesIO(figure.preview)), io.BytesIO()
    if scale:
        image.thumbnail((scale * image.width, scale * image.height))
    image.save(stream, "webp", lossless=not scale, quality=75 if scale else 0, method=1)
    return replace(figure, preview=stream.getvalue(), preview_format="webp")
