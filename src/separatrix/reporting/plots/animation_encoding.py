"""Animated figures: frame rendering, a GIF file, and an animated preview for the report."""

import io
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from matplotlib.artist import Artist
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from separatrix.reporting.plots.layout import FigureSpec
from separatrix.reporting.plots.rendered_figure import RenderedFigure

_LONGER_SIDE_PIXELS = 900
_FIRST_FRAME_MS, _FRAME_MS, _LAST_FRAME_MS = 1000, 250, 2000


@dataclass(frozen=True)
class AnimationSpec(FigureSpec):
    """An animation. `figure` shows its last frame."""

    frames: list[Image.Image]


def render_frames(
    figure: Figure, frame_keys: Sequence[int], update_frame: Callable[[int], Iterable[Artist]]
) -> list[Image.Image]:
    """Render one frame per key by blitting.

    `update_frame(key)` updates `figure`, and returns all artists that must be redrawn.
    """
    original_dpi = figure.dpi
    figure.dpi = _LONGER_SIDE_PIXELS / max(figure.get_size_inches())
    canvas = FigureCanvasAgg(figure)
    animated_artists = list(update_frame(frame_keys[-1]))
    for artist in animated_artists:
        artist.set_animated(True)
    canvas.draw()
    figure.set_layout_engine("none")
    background = canvas.copy_from_bbox(figure.bbox)

    frames = []
    for key in frame_keys:
        canvas.restore_region(background)
        for artist in sorted(update_frame(key), key=Artist.get_zorder):
            figure.draw_artist(artist)
        frames.append(Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB"))

    for artist in animated_artists:
        artist.set_animated(False)
    figure.dpi = original_dpi
    return frames


def encode_animation(spec: FigureSpec, rendered: RenderedFigure) -> RenderedFigure:
    """Add a GIF file and an animated WebP preview. A static figure is returned unchanged."""
    if not isinstance(spec, AnimationSpec):
        return rendered
    first_frame, *later_frames = spec.frames
    durations = [_FIRST_FRAME_MS] + [_FRAME_MS] * len(later_frames)
    durations[-1] = _LAST_FRAME_MS
    options = {"save_all": True, "append_images": later_frames, "duration": durations, "loop": 0}
    gif, preview = io.BytesIO(), io.BytesIO()
    first_frame.save(gif, "gif", optimize=False, **options)
    first_frame.save(preview, "webp", lossless=True, method=1, quality=0, **options)
    files = {"gif": gif.getvalue()} | rendered.files
    return replace(rendered, files=files, preview=preview.getvalue(), preview_size=first_frame.size)
