"""A user's rule, schedule and objective that go wrong in mid-run, on demand and for some points only."""

import os
from pathlib import Path

_FILES = {
    "conf/optimizer/touchy.yaml": "name: touchy\nfunction: rule.py:touchy\n",
    "conf/schedule/tripped.yaml": "name: tripped\nfunction: mine.py:tripped\nabove: 0.015\n",
    "conf/objective/bowl.yaml": "name: bowl\nfunction: mine.py:bowl\n",
    "rule.py": """
def touchy(theta, gradient, alpha):
    if 0.0299 < alpha < 0.03:
        raise ValueError("this α is not to my taste")
    return theta - alpha * gradient
""",
    "mine.py": """
import helper


def tripped(alpha, clock, above):
    if alpha > above and clock.t.max(initial=0) > 100:
        helper.trip()
    return alpha * helper.decay(clock.t)


def bowl(theta):
    if -2 < theta[0] < -1:
        helper.trip()
    return float(theta @ theta)
""",
    "helper.py": """
import ctypes, os, resource, sys, time


def decay(t):
    return 1 / (1 + t / 10_000)


def trip():
    if os.getpid() == {tester} or not os.path.exists({switch!r}):
        return
    with open({switch!r}) as file:
        fault = file.read()
    if fault == "raise":
        raise ZeroDivisionError("tripped")
    if fault == "exit":
        sys.exit("tripped")
    if fault == "crash":
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        ctypes.string_at(0)
    open({switch!r} + f".{{os.getpid()}}", "w").close()
    while os.path.exists({switch!r}):
        time.sleep(0.01)
""",
}


class UserCode:
    """`optimizer=touchy` raises once α has decayed below 0.03.

    When armed, `schedule=tripped` trips for α > 0.015 and `objective=bowl` on its way up from θ₀ < −2.
    """

    def __init__(self, folder):
        self._switch = folder / "switch"
        for name, text in _FILES.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_text(text.format(switch=str(self._switch), tester=os.getpid()))

    def arm(self, fault):
        """To `raise`, `exit`, `crash`, or `hold` until disarmed."""
        self._switch.write_text(fault)

    def disarm(self):
        self._switch.unlink()

    def held(self):
        """The ids of the processes that have been held."""
        return [int(path.suffix[1:]) for path in self._switch.parent.glob("switch.*")]


def write_objective(folder, name, source):
    (folder / "conf/objective").mkdir(parents=True)
    (folder / f"conf/objective/{name}.yaml").write_text(f"name: {name}\nfunction: {name}.py:{name}\n")
    (folder / f"{name}.py").write_text(source)
