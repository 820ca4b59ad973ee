"""One training run: its seed, device, processes, checkpoints and progress.

    with Run(out_dir, seed, device, settings) as run:
        model = Net().to(run.device)
        optimiser = ...
        for step, rng in run.steps("student", 1000, model=model, optimiser=optimiser):
            loss = ...(batch(rng))
            run.update(loss, optimiser)

Each step's randomness depends only on the seed, the stage, the step and the process, so a run
that was stopped and resumed ends with the same weights as one that was not.
"""

import os
import pickle
import time
import zlib
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from rich.console import Console
from rich.progress import Progress
from torch import distributed

from vedette.errors import InputError

CHECKPOINT_VERSION = 2
CHECKPOINT_EVERY_S = 30.0
SHOW_EVERY_S = 1.0  # reading the loss waits for the GPU
WARM_UP_CALLS = 3


# Changes a checkpoint of version 1 in place, given its path and the state of a new run.
Upgrade = Callable[[Path, dict[str, Any], dict[str, Any]], None]


def load_checkpoint(path: Path) -> dict[str, Any]:
    try:
        saved: dict[str, Any] = torch.load(path, map_location="cpu", weights_only=True)
    except (RuntimeError, EOFError, pickle.UnpicklingError) as error:
        raise InputError(
            f"{path}: not a whole checkpoint; delete it, or name another --out"
        ) from error
    if saved.get("version") not in (1, CHECKPOINT_VERSION):
        raise InputError(f"{path}: a checkpoint of a later vedette; name another --out")
    return saved


class Run:
    def __init__(
        self,
        out_dir: Path,
        seed: int,
        device: str = "auto",
        settings: Mapping[str, Any] = {},
        upgrade: Upgrade | None = None,
    ) -> None:
        """`settings` are plain values. A checkpoint made with other ones is not resumed."""
        if device == "cuda" and not torch.cuda.is_available():
            raise InputError("--device cuda: torch finds no GPU")
        self.out_dir, self.seed, self._upgrade = out_dir, seed, upgrade
        self.rank = int(os.environ.get("RANK", 0))
        self.processes = int(os.environ.get("WORLD_SIZE", 1))
        self.device = torch.device("cpu")
        if device != "cpu" and torch.cuda.is_available():
            self.device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
            torch.cuda.set_device(self.device)
        self._settings = {"seed": seed, "processes": self.processes, **settings}
        self._losses = torch.zeros(2, device=self.device)  # their sum and count, since last shown
        self._console = Console(stderr=True, quiet=not self.leads)
        out_dir.mkdir(parents=True, exist_ok=True)
        torch.manual_seed(seed)

    def __enter__(self) -> Self:
        if self.processes > 1:
            distributed.init_process_group("nccl" if self.device.type == "cuda" else "gloo")
        return self

    def __exit__(self, *_: object) -> None:
        if self.processes > 1:
            distributed.destroy_process_group()

    @property
    def leads(self) -> bool:
        """Of several processes, only this one writes files."""
        return self.rank == 0

    def autocast(self) -> Any:
        """bfloat16 where the hardware has it. Elsewhere it would be slower than floats."""
        if self.device.type == "cuda":
            native = torch.cuda.is_bf16_supported(including_emulation=False)
        else:
            native = torch.cpu._is_avx512_bf16_supported()
        return torch.autocast(self.device.type, torch.bfloat16, enabled=native)

    def say(self, line: str) -> None:
        self._console.print(line, markup=False, highlight=False, soft_wrap=True)

    def steps(
        self, stage: str, total: int, **state: Any
    ) -> Iterator[tuple[int, np.random.Generator]]:
        """The steps still to do. `state` is what has `state_dict` and `load_state_dict`."""
        path, settings = self.out_dir / f"{stage}.checkpoint", self._settings | {"steps": total}
        first = self._resume(path, settings, state) if path.exists() else 0
        if first:
            self.say(f"{stage}: resumed after step {first:,} of {total:,}")
        saved_s = shown_s = time.monotonic()
        terminal = self._console.is_terminal
        with Progress(console=self._console, transient=True, disable=not terminal) as bar:
            task = bar.add_task(stage, total=total, completed=first)
            for step in range(first, total):
                rng = np.random.default_rng(
                    [self.seed, zlib.crc32(stage.encode()), step, self.rank]
                )
                self._seed_torch(int(rng.integers(2**63)))
                yield step, rng
                now_s = time.monotonic()
                saves = step + 1 == total or now_s - saved_s > CHECKPOINT_EVERY_S
                if saves or now_s - shown_s > SHOW_EVERY_S:
                    loss, shown_s = float(self._losses[0] / self._losses[1]), now_s
                    self._losses.zero_()
                    line = f"{stage}: step {step + 1:,} of {total:,}, loss {loss:.4f}"
                    bar.update(task, completed=step + 1, description=line)
                if saves:
                    self._save(path, settings, step + 1, state)
                    saved_s = time.monotonic()
                    if not terminal:
                        self.say(line)

    def _seed_torch(self, seed: int) -> None:
        """torch.manual_seed would also take a stack trace for each absent kind of device."""
        torch.default_generator.manual_seed(seed)
        if self.device.type == "cuda":
            torch.cuda.manual_seed(seed)

    def graphed(self, work: Callable[[], None]) -> Callable[[], None]:
        """On one GPU, `work` is recorded as a CUDA graph, and each later call is one launch.

        So it must keep its shapes, read nothing back, copy nothing from the host, and take what
        varies from torch's generator or from tensors changed in place. An optimiser in it must be
        `capturable`.
        """
        if self.device.type != "cuda" or self.processes > 1:
            return work
        graph, aside, calls = torch.cuda.CUDAGraph(), torch.cuda.Stream(), 0

        def call() -> None:
            nonlocal calls
            if (calls := calls + 1) <= WARM_UP_CALLS:
                aside.wait_stream(torch.cuda.current_stream())
                with torch.cuda.stream(aside):
                    work()
                torch.cuda.current_stream().wait_stream(aside)
                return
            if calls == WARM_UP_CALLS + 1:
                with torch.cuda.graph(graph, stream=aside):
                    work()
            graph.replay()

        return call

    def update(self, loss: Any, optimiser: Any, max_norm: float | None = None) -> None:
        """One gradient step, on the mean of all the processes' gradients."""
        optimiser.zero_grad()
        loss.backward()
        groups = optimiser.param_groups
        weights = [each for group in groups for each in group["params"] if each.grad is not None]
        if self.processes > 1:
            flat = torch.cat([each.grad.reshape(-1) for each in weights]) / self.processes
            distributed.all_reduce(flat)
            for each, mean in zip(weights, flat.split([w.numel() for w in weights]), strict=True):
                each.grad.copy_(mean.view(each.shape))
        if max_norm is not None:
            torch.nn.utils.clip_grad_norm_(weights, max_norm)
        optimiser.step()
        self._losses[0].add_(loss.detach().reshape(()))
        self._losses[1].add_(1)

    def _save(self, path: Path, settings: dict[str, Any], done: int, state: dict[str, Any]) -> None:
        if self.leads:
            parts = {name: part.state_dict() for name, part in state.items()}
            saved = {"version": CHECKPOINT_VERSION, "settings": settings, "done": done}
            torch.save(saved | {"state": parts}, partial := path.with_suffix(".partial"))
            partial.replace(path)

    def _resume(self, path: Path, settings: dict[str, Any], state: dict[str, Any]) -> int:
        saved = load_checkpoint(path)
        if saved["version"] == 1 and self._upgrade:
            self._upgrade(path, saved, {name: part.state_dict() for name, part in state.items()})
        was = saved["settings"]
        if changed := [name for name in settings | was if was.get(name) != settings.get(name)]:
            told = ", ".join(f"{name} {was.get(name)}" for name in changed)
            advice = "give those, or name another --out"
            raise InputError(f"{path}: made with other settings ({told}); {advice}")
        for name, part in state.items():
            part.load_state_dict(saved["state"][name])
        return int(saved["done"])
