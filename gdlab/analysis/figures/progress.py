"""One run over its epochs."""

from gdlab.analysis.figures.canvas import clipped, encode, panels, scale, styled
from gdlab.core.history import History
from gdlab.tracking.record import Record


@styled()
def run_figure(name: str, record: Record, history: History) -> bytes:
    figure, (cost, theta) = panels(2)
    cost.plot(history.epoch, history.cost)
    cost.set(title=clipped(name, 60), xlabel="epoch", ylabel="cost J")
    scale(cost.yaxis, log=bool(history.cost.min() > 0))
    theta.plot(history.epoch, history.theta[:, :7])
    theta.set(xlabel="epoch", ylabel="θ")
    return encode(figure)
