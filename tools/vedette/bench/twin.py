"""`vedette bench twin`: speed, the shipped policy beside the rule, and the fitted sensor models.

`--full` flies more episodes, tries `high` on the real detectors, and retrains everything.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from vedette.arrays import Records
from vedette.bench import twin_fit, twin_loop, twin_speed
from vedette.bench.harness import Measure, Options
from vedette.bench.plots import write_table
from vedette.bench.twin_scores import BRIEF, HEADINGS, cells, gain
from vedette.training.options import require
from vedette.training.policy.evaluate import MANY_UNSEEN, UNSEEN, evaluate, figures
from vedette.training.policy.worlds import airspace, draw_episode, yard
from vedette.twin_controller.policy import Choice, Policy, Rule
from vedette.twin_controller.policy_file import SHIPPED, load_policy
from vedette.twin_controller.view import MEDIUM, Floats

AIMS = {"missed_pct": 0.5, "false_pct": 0.5, "advice_s": 0.5, "compute_pct": 1.0}  # of the rule's
EVEN = Rule(weights=(1, 1, 1, 1), dark_camera=1, spare=0, levels=(1, 1, 1, 1))
KEENEST = Rule(levels=(2, 2, 2, 2))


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
        from vedette.bench import twin_levels, twin_study

        yield from twin_levels.run(options)
        yield from twin_study.run(options.out_dir)


def at_medium(policy: Policy) -> Policy:
    """As a node follows it unless `twin.max_sensitivity` is `high`."""

    def capped(views: Floats) -> Choice:
        choice = policy(views)
        return choice._replace(levels=np.minimum(choice.levels, MEDIUM))

    return capped


def _trivial() -> list[Policy]:
    random = np.random.default_rng(0)

    def at_random(views: Floats) -> Choice:
        shape = views.shape[:-1]
        levels, response = random.integers(3, size=(*shape, 4)), random.integers(5, size=shape)
        return Choice(random.dirichlet(np.ones(5), shape), levels, response)

    return [EVEN, replace(EVEN, spare=1, levels=(0, 0, 0, 0)), Rule(preferred=()), at_random]


def beside_the_rule(options: Options, learned: Policy) -> Iterator[Measure]:
    rows, episodes = [], MANY_UNSEEN[:450] if options.full else UNSEEN
    for site, worlds in (("airspace", [airspace()]), ("yard", [yard()])):
        policies: dict[str, Policy] = {"rule": Rule(), "learned": learned}
        if site == "yard":  # it has the kinds that a real node tasks
            policies |= {f"{name}, at medium": at_medium(p) for name, p in policies.items()}
        runs = {name: evaluate(policy, worlds, episodes) for name, policy in policies.items()}
        runs["unlimited compute"] = evaluate(KEENEST, worlds, episodes, unlimited=True)
        yield from _compared(site, runs["learned"], runs["rule"])
        best = max(figures(evaluate(policy, worlds))["return"] for policy in _trivial())
        ruled = figures(runs["rule"][: len(UNSEEN)])["return"]
        yield Measure.at_most(f"{site}: best trivial return (target: the rule's)", best, "", ruled)
        for name, own in runs.items():
            against = runs["rule, at medium" if name == "learned, at medium" else "rule"]
            rows.append([site, name, *cells([own], BRIEF), gain([own], [against])])
    header = ["site", "policy", *(HEADINGS[name] for name in BRIEF), "over the rule"]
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
    policies: dict[str, Policy] = {"rule": Rule(), "learned": learned}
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
