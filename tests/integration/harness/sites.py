"""A site of gated fleets, which notes the order of its restarts."""

from harness.gated_fleet import GatedFleet, named


class Shop:
    """db and cache; web, which needs both; and edge, which needs web. Hosts are db1 and so on."""

    NEEDS = {"db": None, "cache": None, "web": ["db", "cache"], "edge": ["web"]}

    def __init__(self, stand_in, write_plan, size=2):
        self.order = []
        self.fleets = {name: self._fleet(stand_in, name, size) for name in self.NEEDS}
        self.db, self.cache, self.web, self.edge = self.fleets.values()
        self._write_plan = write_plan
        for name in self.fleets:
            self.write_fleet(name)
        self.plan = self.write_site()

    def _fleet(self, stand_in, name, size):
        fleet = GatedFleet(stand_in, size)
        fleet.names = [f"{name}{number}" for number in range(1, size + 1)]
        restart = fleet.server.routes["/restart"]

        def noted(request):
            self.order.extend(named(request))
            return restart(request)

        fleet.server.routes["/restart"] = noted
        return fleet

    def write_fleet(self, name, **sections):
        return self._write_plan(self.fleets[name].plan(name=name, **sections), f"{name}.yaml")

    def write_site(self, needs=None, **keys):
        """Lists the fleets with their dependents first, since the order must not matter."""
        every = {**self.NEEDS, **(needs or {})}
        fleets = [{"plan": f"{name}.yaml", "needs": every[name]} for name in reversed(every)]
        return self._write_plan({"name": "shop", "fleets": fleets, **keys}, "shop.yaml")

    def stop_all(self):
        for fleet in self.fleets.values():
            fleet.stopped.update(fleet.names)

    def each_restarted_once(self):
        return all(fleet.each_restarted_once() for fleet in self.fleets.values())

    def came_in_order(self):
        """Whether every restart of a fleet came after the last of each of its needs."""
        places = {name: [] for name in self.fleets}
        for place, host in enumerate(self.order):
            places[host.rstrip("0123456789")].append(place)
        return all(
            max(places[need], default=-1) < min(places[name], default=len(self.order))
            for name, needs in self.NEEDS.items()
            for need in needs or []
        )


def states(event):
    return {name: fleet["state"] for name, fleet in event["fleets"].items()}
