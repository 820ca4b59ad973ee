import pytest

from tests import needs


def network_of_version_1(width):
    from torch import nn

    from vedette.training.sound.network import Network

    network = Network(width)
    for tower in (network.lines, network.ridges):
        for index, stage in enumerate(tower):
            tower[index] = stage[:3]
    inputs = network.head[1].in_features
    network.head = nn.Sequential(nn.Dropout(), nn.Linear(inputs, 64), nn.ReLU(), nn.Linear(64, 2))
    return nn.ModuleList([network]).eval()


@pytest.mark.parametrize(("width", "stages"), [(1, ["net"]), (2, ["net", "net-hard"])])
def test_a_checkpoint_of_version_1_keeps_what_it_learned(tmp_path, width, stages):
    needs.torch()
    import torch

    from vedette.training.run import Run
    from vedette.training.sound.train import fit
    from vedette.training.sound.upgrade import upgrade

    for stage in stages:
        old, settings = network_of_version_1(width), {"seed": 0, "processes": 1, "steps": 5}
        saved = {"version": 1, "settings": settings, "done": 5}
        torch.save(saved | {"state": {"model": old.state_dict()}}, tmp_path / f"{stage}.checkpoint")
    with Run(tmp_path, 0, "cpu", {"batch": 48, "width": 1}, upgrade) as run:
        network = fit(run, None, "net", 5, 48, width)
    levels = 20 * torch.randn(2, 30, 480)
    torch.testing.assert_close(network(levels), old[0](levels), atol=1e-4, rtol=0)
