"""Examples made in torch must look as a node's own crops do, and be labelled truly."""

import numpy as np
import pytest

from tests import needs
from tests.footage import picture
from vedette.sensor_ingest.vision import pixels
from vedette.training.vision.labelled import Shot

PLACE = (70.0, 50.0)


def scenes_on(device):
    from vedette.training.vision.scenes import Scenes

    box = np.array([(*PLACE, 26, 16)])
    shot = Shot(picture([PLACE], (256, 192)), box, np.array([0]), "yard", False)
    return Scenes([shot], 20, 0, device)


def test_torch_cuts_and_prepares_a_square_as_a_node_does():
    needs.torch()
    import torch

    from vedette.training.vision import atlas, camera

    whole, turned = picture([PLACE], (128, 96)), np.array([[1.1, -0.3], [0.3, 1.1]])
    pictures = atlas.Atlas([picture(size=(33, 17)), whole], "cpu")
    for onto, most in ((turned, 1.5), (2 * np.eye(2), 1.5)):
        own = pixels.cut(whole, *PLACE, onto)
        cut = pictures.cut(torch.tensor([1]), torch.tensor([PLACE]), torch.Tensor(onto[None]), 32)
        assert np.abs(cut[0, :3].permute(1, 2, 0).numpy() - own).max() <= most
    same = torch.Tensor(own).permute(2, 0, 1)[None]
    assert camera.relief(same)[0].tolist() == pixels.relief(own).tolist()
    assert np.allclose(camera.standardise(same), pixels.standardise(own[None]), atol=1e-4)


def test_a_box_lies_on_the_thing_that_it_marks(monkeypatch):
    needs.torch()
    import torch

    from vedette.training.vision import camera, scenes

    monkeypatch.setattr(camera, "vary", lambda squares, _: squares)
    monkeypatch.setattr(scenes, "draw_scenery", lambda _: picture())
    torch.manual_seed(0)
    pieces = scenes_on("cpu").draw(48, 96, 40, 25)
    flies = pieces.flying[:, 0]
    assert set(pieces.labels.tolist()) == {0, 1, 2, 3}
    stands = (pieces.squares - camera._blurred(pieces.squares, 9, 9)).abs().amax(dim=1)
    places = np.column_stack(np.divmod(stands.flatten(1).argmax(dim=1).numpy(), 96)[::-1])
    apart = (torch.tensor(places)[:, None] - pieces.boxes[:, :, :2]).abs().amax(dim=2)
    inside = apart <= pieces.boxes[:, :, 2:].amax(dim=2) / 2
    assert inside.any(dim=1)[flies].all()


def test_an_alarm_on_a_labelled_thing_is_never_taught_as_nothing():
    needs.torch()
    scenes = scenes_on("cpu")
    scenes.learn_from(np.array([(0, 72, 50, 33, 33), (0, 200, 50, 34, 34)]), np.array([0.9, 0.2]))
    widths = scenes._spots.rows[:, 3].tolist()
    assert (33 in widths, 34 in widths) == (False, True)


@pytest.mark.long
def test_a_batch_is_made_without_the_host_so_that_a_gpu_can_replay_it():
    needs.torch()
    from torch.utils._python_dispatch import TorchDispatchMode
    from torch.utils._pytree import tree_leaves

    from vedette.training.vision import classifier, follower, proposer

    devices, scenes = set(), scenes_on("meta")  # which has no values to read back

    class Noting(TorchDispatchMode):
        def __torch_dispatch__(self, operation, _, given=(), named=None):
            made = operation(*given, **named or {})
            devices.update(str(x.device) for x in tree_leaves((given, made)) if hasattr(x, "grad"))
            return made

    pairs = follower.Pairs(scenes)
    with Noting():
        proposer.draw_patches(scenes, 2), classifier.draw_crops(scenes, 2), pairs.draw(2)
    assert devices == {"meta"}
