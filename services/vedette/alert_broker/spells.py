"""When an alert starts a new spell, free of its old notices and answers.

It does if a calm track threatens again, or if a person may have answered for another drone.
"""

from vedette.alert_broker.episodes import Alert, Episodes
from vedette.alert_broker.policy import WARNING, History
from vedette.messages.alerts import RANK
from vedette.messages.base import SECOND_NS

CALM_NS = 30 * SECOND_NS  # harmless for this long, a track that threatens again is news again


def present_spell(now_ns: int, alert: Alert, episodes: Episodes) -> History:
    """Starts a new one if that is due."""
    history = episodes.history(alert)
    if any(alert.replaceable or alert.doubts(action) for action in history.actions):
        alert.spell, alert.calm = history.spell + 1, None
        history = episodes.history(alert)
    # No later than now, or after a step of the clock no answer would ever count.
    alert.doubted_ns = now_ns if alert.replaceable else min(alert.doubted_ns, now_ns)
    alert.replaceable = False

    grave = RANK[alert.threat.level] >= WARNING
    if alert.ended_ns is None and alert.calm is not None and (grave or alert.explained):
        since_ns, spell = alert.calm
        if now_ns - since_ns >= CALM_NS:
            alert.spell = spell
            history = episodes.history(alert)
            alert.calm = None
        elif grave:
            alert.calm = None
    alert.explained &= alert.ended_ns is not None
    eased = not grave and RANK[history.worst(alert.threat)[0]] >= WARNING
    if alert.calm is None and (alert.explained or eased):
        alert.calm = now_ns, history.spell + 1
    return history
