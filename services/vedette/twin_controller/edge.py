"""twin-controller's edge: reads the policy file, and counts the node's cores."""

import asyncio
import logging
import os

from vedette.errors import InputError
from vedette.runtime.edge import Edge
from vedette.site.twin import BUILT_IN_POLICIES, LEARNED
from vedette.twin_controller.core import Equipped
from vedette.twin_controller.policy_file import SHIPPED, load_policy

DETECTORS_SHARE = 0.75  # of the cores; the rest is for tracking and the mesh
RETRY_S = 10.0

log = logging.getLogger(__name__)


class TwinEdge(Edge):
    async def run(self) -> None:
        """A file that cannot be used is tried again, so mending it needs no restart."""
        site, fault = self.place.site, ""
        node, name = site.node(self.place.node_id), site.twin.policy
        cores = DETECTORS_SHARE * (len(node.cpus) or os.cpu_count() or 1)
        if name in BUILT_IN_POLICIES and name != LEARNED:
            self.feed(Equipped(cores=cores))
            return
        path = SHIPPED if name == LEARNED else self.place.site_dir / name
        while True:
            try:
                network = await asyncio.to_thread(load_policy, path, len(site.nodes))
            except InputError as error:
                if str(error) != fault:
                    log.warning("%s", fault := str(error))
                    self.feed(Equipped(cores=cores, fault=f"The policy cannot be used: {fault}"))
                await asyncio.sleep(RETRY_S)
            else:
                self.feed(Equipped(cores=cores, policy=network.actor(site.nodes.index(node))))
                return
