"""Room for the notes beside a chart's points."""

from matplotlib.axes import Axes
from matplotlib.text import Annotation
from matplotlib.transforms import Bbox

_DOT = 4  # points from a dot's centre that stay clear
_SIDES = [(side * 6, rise) for rise in (0, -8, 8, -16, 16) for side in (1, -1)]  # in points, the best first


def make_room(axes: Axes) -> None:
    """Move each note to where it covers the least of the dots, the notes before it and what lies outside the axes.

    The figure must have been laid out.
    """
    notes, scale = [text for text in axes.texts if isinstance(text, Annotation)], axes.figure.dpi / 72
    taken = [Bbox([axes.transData.transform(note.xy)] * 2).padded(_DOT * scale) for note in notes]

    def moved(note: Annotation, offset: tuple[int, int]) -> Bbox:
        note.set(position=offset, horizontalalignment="left" if offset[0] > 0 else "right", verticalalignment="center")
        return note.get_window_extent().padded(2 * scale, 0)  # a browser's font may be wider

    def covered(box: Bbox) -> int:
        return round(sum(_shared(box, other) for other in taken) + _shared(box, box) - _shared(box, axes.bbox))

    for note in notes:
        taken.append(moved(note, min(_SIDES, key=lambda offset: covered(moved(note, offset)))))


def _shared(one: Bbox, other: Bbox) -> float:
    common = Bbox.intersection(one, other)
    return 0 if common is None else common.width * common.height
