"""`vedette bench twin`: speed, the shipped policy beside the rule, and the fitted sensor models.

`--full` also flies more episodes through the real services, and retrains everything.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from vedette.arrays import Records
from vedette.bench import twin_fit, twin_loop, twin_speed
from vedette.bench.harness import Measure, Options
from vedette.bench.plots import write_table
from vedette.bench.twin_scores import HEADINGS, cells, gain
from vedette.training.options import require
from vedette.training.policy.evaluate import UNSEEN, evaluate, figures
from vedette.training.policy.worlds import airspace, draw_episode, yard
from vedette.twin_controller.policy import Choice, Policy, Rule
from vedette.twin_controller.policy_file import SHIPPED, load_policy
from vedette.twin_controller.view import Floats

AIMS = {"missed_pct": 0.5, "false_pct": 0.5, "advice_s": 0.5, "compute_pct": 1.0}  # of the rule's
EVEN = Rule(weights=(1, 1, 1, 1), dark_camera=1, spare=0, levels=(1, 1, 1, 1))


def run(options: Options) -> Iterator[Measure]:
    options.data("radar-flights")
    if options.full:
        require("torch")
    learned = load_policy(SHIPPED, nodes=4)
    yield twin_speed.environment()
    yield from twin_speed.node(learned)
    yield from twin_fit.run(options)
    yield from beside_the_rule(options, learned)
    yield from with_real_services(options, learned, UNSEEN[: 27 if options.full else 3])
    if options.full:
        from vedette.bench import twin_study

        yield from twin_study.run(options.out_dir)


def _trivial() -> dict[str, Policy]:
    random = np.random.default_rng(0)

    def at_random(views: Floats) -> Choice:
        shape = views.shape[:-1]
        levels, response = random.integers(3, size=(*shape, 4)), random.integers(5, size=shape)
        return Choice(random.dirichlet(np.ones(5), shape), levels, response)

    return {
        "even split, medium": EVEN,
        "even split, all high": replace(EVEN, levels=(2, 2, 2, 2)),
        "least compute, all low": replace(EVEN, spare=1, levels=(0, 0, 0, 0)),
        "never advises": replace(Rule(), preferred=()),
        "random": at_random,
    }


def beside_the_rule(options: Options, learned: Policy) -> Iterator[Measure]:
    rows = []
    for site, world in (("airspace", airspace()), ("yard", yard())):
        policies: dict[str, Policy] = {"rule": Rule(), "learned": learned}
        runs = {
            name: [evaluate(p, [world], seed=s) for s in range(3)] for name, p in policies.items()
        }
        yield from _compared(site, np.concatenate(runs["learned"]), np.concatenate(runs["rule"]))
        trivial = {name: [evaluate(policy, [world])] for name, policy in _trivial().items()}
        best = max(figures(tallies)["return"] for [tallies] in trivial.values())
        ruled = figures(np.concatenate(runs["rule"]))["return"]
        yield Measure.at_most(f"{site}: best trivial return (target: the rule's)", best, "", ruled)
        for name, own in (runs | trivial).items():
            rows.append([site, name, *cells(own), gain(own, runs["rule"])])
    header = ["site", "policy", *HEADINGS.values(), "over the rule"]
    write_table(options.out_dir / "twin-shipped.md", header, rows)


def _compared(title: str, learned: Records, ruled: Records) -> Iterator[Measure]:
    ours, rule = figures(learned), figures(ruled)
    yield Measure.at_least(
        f"{title}: return (target: the rule's)", ours["return"], "", rule["return"]
    )
    for name, share in AIMS.items():
        aim = "the rule's" if share == 1 else "half the rule's"
        what, unit = HEADINGS[name].rsplit(" ", 1)
        yield Measure.at_most(f"{title}: {what} (aim: {aim})", ours[name], unit, share * rule[name])


def with_real_services(
    options: Options, learned: Policy, seeds: Sequence[int]
) -> Iterator[Measure]:
    world, rows = airspace(), []
    episodes = [draw_episode(world, seed) for seed in seeds]
    flown: dict[str, Records] = {}
    policies: dict[str, Policy] = {"even split": EVEN, "rule": Rule(), "learned": learned}
    for name, policy in policies.items():
        flown[name] = np.concatenate([twin_loop.fly(episode, policy) for episode in episodes])
        rows.append(["real services", name, *cells([flown[name]], tuple(AIMS))])
        rows.append(["environment", name, *cells([evaluate(policy, [world], seeds)], tuple(AIMS))])
    gains = [gain([flown["learned"]], [flown["rule"]], name) for name in AIMS]
    rows.append(["real services", "learned less rule", *gains])
    header = ["flown in", "policy", *(HEADINGS[name] for name in AIMS)]
    write_table(options.out_dir / "twin-services.md", header, rows)
    ours, rule = figures(flown["learned"]), figures(flown["rule"])
    for name in AIMS:
        what, unit = HEADINGS[name].rsplit(" ", 1)
        title = f"real services, {len(seeds)} episodes: {what}"
        yield Measure(f"{title}, rule", rule[name], unit)
        # A few episodes hold too few misses to judge by.
        yield Measure(f"{title}, learned", ours[name], unit, rule[name] if options.full else None)
