"""Data to draw, and ways to read a finished picture."""

import numpy as np

NAMES = ["_hidden", r"$\bad{$ and $y", "<script>alert(1)</script>", r"a\$b|[red] 'x' & 5%"]


def sample(n=300, seed=0):
    rng = np.random.default_rng(seed)
    truth = rng.random(n) < 0.3
    return truth, truth + rng.normal(size=n)


def line(ax, start):
    (found,) = (line for line in ax.lines if line.get_label().startswith(start))
    return found


def written(ax):
    """Each piece of text that is really drawn, with its box in pixels."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    canvas, found = FigureCanvasAgg(ax.figure), []
    canvas.draw()
    renderer = canvas.get_renderer()
    draw_text = renderer.draw_text

    def record(gc, x, y, text, prop, angle, ismath=False, mtext=None):
        assert not ismath, text
        width, height, descent = renderer.get_text_width_height_descent(text, prop, False)
        box = (x, y - height + descent, x + width, y + descent)
        if angle:
            box = (x - height + descent, y - width, x + descent, y)
        found.append((text.lstrip("\N{ZERO WIDTH SPACE}"), box))
        draw_text(gc, x, y, text, prop, angle, ismath, mtext)

    renderer.draw_text = record
    ax.figure.draw(renderer)
    return found


def words(ax):
    return [text for text, _ in written(ax)]


def assert_legible(ax):
    """No text overlaps another, or leaves the figure, by more than a pixel. Returns the texts."""
    texts, boxes = zip(*written(ax), strict=True)
    left, top, right, bottom = np.array(boxes).T
    _, _, width, height = ax.figure.bbox.bounds
    outside = (left < -1) | (top < -1) | (right > width + 1) | (bottom > height + 1)
    assert not outside.any(), np.array(texts)[outside]
    across = np.minimum.outer(right, right) - np.maximum.outer(left, left)
    down = np.minimum.outer(bottom, bottom) - np.maximum.outer(top, top)
    clashes = np.argwhere(np.triu((across > 1) & (down > 1), 1))
    assert not len(clashes), [(texts[a], texts[b]) for a, b in clashes]
    return texts
