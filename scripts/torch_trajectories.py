"""Write tests/fixtures/torch_trajectories.json: θ after each epoch, as torch.optim computes it.

Run it in any environment that has PyTorch. α varies, since only that tells the forms of momentum apart.
"""

import json
from pathlib import Path

import torch

X = [[0.5, -1.2], [1.5, 0.3], [-0.7, 0.8], [2.0, -0.4], [-1.1, -0.9], [0.2, 1.7], [0.9, 0.6]]
Y = [1.0, 3.5, -0.5, 4.0, -2.0, 2.5, 3.0]
C1, C2, EPOCHS = 0.2, 4, 6
OPTIMIZERS = {
    "gd": torch.optim.SGD,
    "momentum": lambda theta: torch.optim.SGD(theta, momentum=0.9),
    "nesterov": lambda theta: torch.optim.SGD(theta, momentum=0.9, nesterov=True),
    "adagrad": torch.optim.Adagrad,
    "rmsprop": torch.optim.RMSprop,
    "adam": torch.optim.Adam,
}


def trajectory(make_optimizer, batch_size):
    rows = torch.tensor([[1.0, *row] for row in X], dtype=torch.float64)
    targets = torch.tensor(Y, dtype=torch.float64)
    theta = torch.zeros(3, dtype=torch.float64, requires_grad=True)
    optimizer, path, t = make_optimizer([theta]), [], 0
    for _ in range(EPOCHS):
        for x, y in zip(rows.split(batch_size), targets.split(batch_size), strict=True):
            optimizer.param_groups[0]["lr"] = C1 / (t + C2)
            optimizer.zero_grad()
            ((x @ theta - y).square().sum() / (2 * batch_size)).backward()
            optimizer.step()
            t += 1
        path.append(theta.tolist())
    return path


runs = [
    {"optimizer": name, "batch_size": size, "theta": trajectory(make, size)}
    for name, make in OPTIMIZERS.items()
    for size in (1, 3, 7)
]
fixture = {"torch": torch.__version__, "X": X, "y": Y, "c1": C1, "c2": C2, "runs": runs}
path = Path(__file__).parents[1] / "tests/fixtures/torch_trajectories.json"
path.write_text(json.dumps(fixture).replace('{"optimizer"', '\n{"optimizer"') + "\n")
