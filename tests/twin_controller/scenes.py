"""A twin beside the real threat assessor, fed pictures made by hand."""

import numpy as np

from tests.threat_assessor.pictures import make_site, picture
from vedette.messages.base import SECOND_NS
from vedette.messages.sensing import SensorState, SensorStatus
from vedette.site.twin import TwinSettings
from vedette.threat_assessor.core import Assessor
from vedette.twin_controller.core import Twin
from vedette.twin_controller.policy import OUTPUTS, Layer, Network
from vedette.twin_controller.view import VIEW_SIZE

OPTIONS = (
    {"name": "call security", "delay_s": 20, "success": 0.8, "cost": 0.05, "busy_s": 60},
    {"name": "clear the yard", "delay_s": 8, "needs": ["lead"], "success": 0.95, "cost": 0.3},
    {"name": "hold departures", "delay_s": 5, "success": 0.9, "cost": 0.7},
)


def twin_site(threat=None, **twin):
    return make_site(**threat or {}).model_copy(update={"twin": TwinSettings(**twin)})


def constant(outputs, actors=1, hidden=4):
    """A network whose outputs are these, whatever it sees."""
    first = Layer(np.ones((actors, VIEW_SIZE, hidden), "f4"), np.zeros((actors, 1, hidden), "f4"))
    bias = np.zeros((actors, 1, OUTPUTS), "f4") + np.float32(outputs)
    return Network((first, Layer(np.zeros((actors, hidden, OUTPUTS), "f4"), bias)))


class Node:
    def __init__(self, site):
        self.site, self.twin, self.assessor = site, Twin(site, "n0", 0), Assessor(site, "n0", 0)
        self.log, self.now_ns = [], 0

    def give(self, message):
        self.twin.on_message(self.now_ns, message)

    def play(self, seconds, *flyers, loads=None, edit=None, pictures=True, assess=True):
        for _ in range(round(seconds * 10)):
            if loads and self.now_ns % SECOND_NS == 0:
                states = [SensorState(sensor_id=k, scanned_ns=0, load=v) for k, v in loads.items()]
                self.give(SensorStatus(sensors=states))
            if pictures:
                tracks = picture(self.site, self.now_ns / SECOND_NS, flyers)
                if edit:
                    edit(tracks.tracks)
                threats = self.assessor.on_message(self.now_ns, tracks) if assess else ()
                for message in (tracks, *threats):
                    self.give(message)
            self.now_ns += SECOND_NS // 10
            while (due_ns := self.twin.next_timer_ns()) is not None and due_ns < self.now_ns:
                self.log += self.twin.on_timer(due_ns)
        return self

    def sent(self, kind):
        return [message for message in self.log if isinstance(message, kind)]
