from itertools import combinations

from matplotlib.figure import Figure

from typica.reports.placing import make_room


def test_notes_of_near_points_stay_apart_and_inside_the_axes():
    figure, points = Figure((5, 3)), [(0, 0), (5, 5), (5.1, 5), (5.05, 5.1), (10, 10), (10, 0)]
    axes = figure.add_subplot()
    axes.plot(*zip(*points, strict=True), "o")
    for point in points:
        axes.annotate("3 lengths, 10 passes", point, (0, 0), textcoords="offset points", size=7)
    figure.draw_without_rendering()
    make_room(axes)
    boxes = [note.get_window_extent() for note in axes.texts]
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))
    assert all(axes.bbox.count_contains(box.corners()) == 4 for box in boxes)
