"""Reading a figure as its viewer would."""

import warnings

import numpy as np
from matplotlib.colors import to_rgb

import chaoskit as ck
from chaoskit.plotting import cells
from chaoskit.plotting.plot import figure_of


def quietly(analysis, *arguments, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ck.ChaoskitWarning)
        return analysis(*arguments, **options)


def colours_at(ax, *points):
    """The rendered colour at each point in data coordinates."""
    ax.figure.canvas.draw()
    pixels = np.asarray(ax.figure.canvas.buffer_rgba())[::-1, :, :3] / 255
    columns, rows = ax.transData.transform(points).astype(int).T
    return pixels[rows, columns]


def looks_like(colour, kind):
    return np.allclose(colour, to_rgb(cells.MARKS[kind].colour), atol=0.01)


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def caption(axes):
    (found,) = figure_of(axes).findobj(lambda artist: artist.get_gid() == "caption")
    return found.get_text().replace("\n", " ")
