import cv2
import numpy as np
import pytest
from click.testing import CliRunner

from tests import needs
from tests.footage import picture
from tests.sensor_ingest.vision.rig import watch
from vedette.cli.main import vedette
from vedette.training.vision.command import METHODS


def test_soft_labels_are_the_scaled_divergence_from_the_teacher():
    needs.torch()
    import torch

    from vedette.training.vision import distil

    own, taught = torch.tensor([[0.0, 0.0]]), torch.tensor([[4 * np.log(3), 0]])
    expected = 16 * (0.75 * np.log(1.5) + 0.25 * np.log(0.5))
    assert distil.soft_labels(own, taught).item() == pytest.approx(expected)
    assert distil.decoupled(own, taught, torch.tensor([1])).item() == pytest.approx(expected)


@pytest.mark.parametrize("method", METHODS[1:])
def test_each_method_draws_a_student_towards_its_teacher(method):
    needs.torch()
    import torch

    from vedette.training.vision import distil, resnet

    torch.manual_seed(0)
    widths, labels = resnet.STUDENT_WIDTHS, torch.arange(32) % 4

    def outputs():
        return torch.randn(32, 4), [torch.randn(32, width, 2, 2) for width in widths]

    lessons, (logits, stages) = distil.take_lessons([outputs()]), outputs()
    lessons = lessons._replace(features=[stage.float() for stage in lessons.features])
    distiller = distil.Distiller(method, widths, lessons.widths)
    free = [part.requires_grad_() for part in (logits, *stages)]
    optimiser, losses = torch.optim.Adam(free, 0.1), []
    for _ in range(15):
        optimiser.zero_grad()
        losses.append(distiller(logits, stages, labels, lessons))
        losses[-1].backward()
        optimiser.step()
    assert losses[-1] < 0.7 * losses[0]
    reached = {"kd": "10000", "dkd": "10000", "at": "01111", "irg": "10011", "sikd": "11111"}
    assert "".join(str(int(part.grad is not None)) for part in free) == reached[method]


def test_a_users_folder_gives_models_that_a_camera_loads(tmp_path, monkeypatch):
    needs.torch()
    from vedette.training.vision import resnet

    # A ResNet-50 would take this test ten times as long.
    monkeypatch.setattr(resnet, "pretrained", lambda *_: None)
    monkeypatch.setattr(resnet, "make_teacher", resnet.make_student)
    (data := tmp_path / "mine").mkdir()
    (data / "SOURCE.md").write_text("- Credit: rendered here.\n")
    rows = ["image,label,x,y,w,h"]
    for at in range(4, 8):
        cv2.imwrite(str(data / f"yard{at}.png"), picture([(40, 30)], (96, 64), seed=at))
        rows.append(f"yard{at}.png,drone,28,22,24,16")
    (data / "boxes.csv").write_text("\n".join(rows))
    words = ["train", "vision", "--data", str(data), "--steps", "2", "--out", str(tmp_path / "out")]
    result = CliRunner().invoke(vedette, words, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    card = (tmp_path / "out" / "classifier.md").read_text()
    assert "2 train, 0 validation, 2 test" in card
    assert "rendered here" in card
    assert str(tmp_path) not in card
    assert watch([picture()], seeing={"model": str(tmp_path / "out")})[0].problem == ""
