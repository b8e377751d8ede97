"""Random platforms, hostfiles and settings that SimGrid 3.32 accepts."""

import itertools
import math
import random
from dataclasses import dataclass, field
from pathlib import Path

HEADER = """<?xml version='1.0'?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<platform version="4.1">
"""


@dataclass
class Zone:
    name: str
    xml: str
    hosts: list[str]
    gateways: list[str]
    # SimGrid has no route from a host of a torus to itself, unless it is given a loopback.
    has_loopbacks: bool = True


def element(tag: str, content: str = "", **attributes: object) -> str:
    text = "".join(f' {name}="{value}"' for name, value in attributes.items())
    return f"<{tag}{text}>\n{content}</{tag}>\n" if content else f"<{tag}{text}/>\n"


def switches(fat_tree: str) -> int:
    [levels], children, parents, _ = (list(map(int, p.split(","))) for p in fat_tree.split(";"))
    return sum(math.prod(parents[:level] + children[level:]) for level in range(1, levels + 1))


@dataclass
class Generator:
    rng: random.Random
    folder: Path
    has_profiles: bool
    counter: "itertools.count[int]" = field(default_factory=itertools.count)

    def name(self, kind: str) -> str:
        return f"{kind}{next(self.counter)}"

    def maybe(self, chance: float = 0.5) -> bool:
        return self.rng.random() < chance

    def bandwidth(self, policy: str = "SHARED") -> str:
        if policy == "FATPIPE":
            # Where such a link is the narrowest, SimGrid's shares depend on its rounding errors.
            return f"{self.rng.randint(41, 60)}GBps"
        return f"{self.rng.randint(1, 40)}{self.rng.choice(['Gbps', '0MBps', 'GBps', '00MiBps'])}"

    def latency(self) -> str:
        return self.rng.choice(["0", "2ms", "800ns", *(f"{n}us" for n in (1, 5, 20, 50, 130))])

    def profile(self, values: list[float]) -> str:
        name = self.name("profile")
        times = sorted(self.rng.sample(range(1, 2000), len(values)))
        lines = [f"{time * 1.37e-5} {value}\n" for time, value in zip(times, values, strict=True)]
        ending = self.rng.choice(["", "LOOPAFTER 0.003\n", "PERIODICITY 0.031\n"])
        (self.folder / name).write_text("".join(lines) + ending)
        return name

    def link(self) -> tuple[str, str]:
        """A link, and the step of a route that takes it."""
        name = self.name("link")
        policy = self.rng.choice(["SHARED", "SPLITDUPLEX", "FATPIPE"])
        options = {"bandwidth": self.bandwidth(policy), "latency": self.latency()}
        if self.has_profiles and policy != "FATPIPE" and self.maybe(0.4):
            options["bandwidth_file"] = self.profile([self.rng.uniform(1e7, 1e9) for _ in range(3)])
        direction = self.rng.choice(["UP", "DOWN"]) if policy == "SPLITDUPLEX" else "NONE"
        link = element("link", id=name, sharing_policy=policy, **options)
        return link, element("link_ctn", id=name, direction=direction)

    def pairs(self, routing: str, count: int) -> list[tuple[int, int]]:
        """Every pair under Full routing, and otherwise a connected graph."""
        every = list(itertools.combinations(range(count), 2))
        tree = {(self.rng.randrange(later), later) for later in range(1, count)}
        chosen = [pair for pair in every if routing == "Full" or pair in tree or self.maybe(0.3)]
        self.rng.shuffle(chosen)
        return chosen

    def routes(self, tag: str, ends: list[dict[str, str]], bypass: dict[str, str] | None) -> str:
        """Links, and a route for each entry of `ends`, in one direction or in both."""
        links = [self.link() for _ in range(len(ends) + 3)]

        def steps() -> str:
            return "".join(step for _, step in self.rng.sample(links, self.rng.choice([1, 1, 2])))

        xml = "".join(link for link, _ in links)
        other_end = {"src": "dst", "dst": "src", "gw_src": "gw_dst", "gw_dst": "gw_src"}
        for forward in ends:
            if forward["src"] == forward["dst"]:
                xml += element(tag, steps(), symmetrical="NO", **forward)
            elif self.maybe(0.8):
                xml += element(tag, steps(), **forward)
            else:
                backward = {other_end[key]: value for key, value in forward.items()}
                for way in (forward, backward):
                    xml += element(tag, steps(), symmetrical="NO", **way)
        if bypass:
            xml += element(f"bypass{tag[0].upper()}{tag[1:]}", steps(), **bypass)
        return xml

    def graph(self) -> Zone:
        routing = self.rng.choice(["Full", "Floyd", "Dijkstra", "DijkstraCache"])
        hosts = [self.name("host") for _ in range(self.rng.randint(2, 6))]
        routers = [self.name("router") for _ in range(self.rng.randint(0, 3))]
        points = self.rng.sample(hosts + routers, len(hosts + routers))
        xml = ""
        for point in points:
            overhead = element("prop", id="smpi/os", value=self.overhead()) * self.maybe(0.1)
            host = element("host", overhead, id=point, speed="1Gf")
            xml += host if point in hosts else element("router", id=point)
        ends = [{"src": points[a], "dst": points[b]} for a, b in self.pairs(routing, len(points))]
        if routing == "Full" and self.maybe():
            ends.append({"src": hosts[0], "dst": hosts[0]})
        xml += self.routes(
            "route", ends, {"src": hosts[0], "dst": hosts[1]} if self.maybe() else None
        )
        name = self.name("zone")
        return Zone(name, element("zone", xml, id=name, routing=routing), hosts, points)

    def shape(self) -> tuple[str, str, int]:
        """A cluster's topology, its parameters, and its number of hosts."""

        def sizes(count: int, low: int, high: int) -> list[int]:
            return [self.rng.randint(low, high) for _ in range(count)]

        def join(*lists: list[int]) -> str:
            return ";".join(",".join(map(str, numbers)) for numbers in lists)

        levels = self.rng.randint(1, 3)
        match self.rng.choice(["FLAT", "TORUS", "FAT_TREE", "DRAGONFLY"]):
            case "TORUS":
                dimensions = sizes(levels, 2, 7 - levels)
                return "TORUS", join(dimensions), math.prod(dimensions)
            case "FAT_TREE":
                lists = sizes(levels, 2, 3), sizes(levels, 1, 3), sizes(levels, 1, 3)
                return "FAT_TREE", join([levels], *lists), math.prod(lists[0])
            case "DRAGONFLY":
                counts = [levels, *sizes(1, 1, 3), *sizes(1, max(levels, 2), 3), *sizes(1, 1, 2)]
                tiers = [[count, self.rng.randint(1, 3)] for count in counts[:3]]
                return "DRAGONFLY", join(*tiers, counts[3:]), math.prod(counts)
        return "FLAT", "", self.rng.randint(2, 14)

    def cluster(self) -> Zone:
        name = self.name("cluster")
        topology, parameters, count = self.shape()
        first = self.rng.choice([0, 7])
        hosts = [f"{name}-{number}.org" for number in range(first, first + count)]
        options = {"bw": self.bandwidth(), "lat": self.latency(), "topology": topology}
        options["radical"] = f"{first},{first + 1}-{first + count - 1}"
        options["sharing_policy"] = self.rng.choice(["SPLITDUPLEX", "SHARED", "FATPIPE"])
        if parameters:
            options["topo_parameters"] = parameters
        elif self.maybe(0.7):
            policy = options["bb_sharing_policy"] = self.rng.choice(["SHARED", "FATPIPE"])
            options |= {"bb_bw": self.bandwidth(policy), "bb_lat": self.latency()}
        # SimGrid's names for limiters collide in a tree that has more switches than hosts.
        if self.maybe(0.3) and (topology != "FAT_TREE" or switches(parameters) <= count):
            options["limiter_link"] = self.bandwidth()
        if topology == "TORUS" or self.maybe():
            options |= {"loopback_bw": self.bandwidth(), "loopback_lat": self.latency()}
        xml = element("cluster", id=name, prefix=f"{name}-", suffix=".org", speed="1Gf", **options)
        return Zone(name, xml, hosts, hosts if parameters else [f"{name}-{name}_router.org"])

    def star(self) -> Zone:
        name, router, host, link = map(self.name, ["zone", "router", "host", "link"])
        cable = {"bandwidth": self.bandwidth(), "latency": self.latency()}
        cabinet = {"prefix": f"{name}-", "suffix": "", "radical": "1-3", "speed": "1Gf"}
        xml = element("host", id=host, speed="1Gf") + element("router", id=router)
        xml += element("link", id=link, sharing_policy="SPLITDUPLEX", **cable)
        xml += element("host_link", id=host, up=f"{link}_UP", down=f"{link}_DOWN")
        xml += element("cabinet", id=f"{name}c", bw=self.bandwidth(), lat="3us", **cabinet)
        xml += element("backbone", id=f"{name}b", bandwidth=self.bandwidth(), latency="2us")
        hosts = [host, *(f"{name}-{number}" for number in (1, 2, 3))]
        return Zone(name, element("zone", xml, id=name, routing="Cluster"), hosts, [router])

    def vivaldi(self) -> Zone:
        name, xml = self.name("zone"), ""
        hosts = [self.name("peer") for _ in range(self.rng.randint(2, 5))]
        for host in hosts:
            place = " ".join(f"{self.rng.uniform(-2, 2):.3f}" for _ in range(3))
            rates = {"bw_in": self.bandwidth(), "bw_out": self.bandwidth()}
            xml += element("peer", id=host, speed="1Gf", coordinates=place, **rates)
        return Zone(name, element("zone", xml, id=name, routing="Vivaldi"), hosts, hosts)

    def lone_host(self) -> Zone:
        name, host = self.name("zone"), self.name("host")
        xml = element("zone", element("host", id=host, speed="1Gf"), id=name, routing="None")
        return Zone(name, xml, [host], [host], has_loopbacks=False)

    def zone(self, depth: int) -> Zone:
        if depth == 0:
            kinds = [self.graph, self.cluster, self.star, self.vivaldi]
            return self.rng.choices(kinds, weights=[4, 6, 1, 1])[0]()
        parts = [self.zone(self.rng.randrange(depth)) for _ in range(self.rng.randint(2, 4))]
        parts += [self.lone_host() for _ in range(self.maybe(0.2))]
        routing = self.rng.choice(["Full", "Floyd", "Dijkstra"])
        # SimGrid's Dijkstra crashes on a path that enters and leaves a zone by different gateways.
        gateways = [part.gateways[: 1 if routing == "Dijkstra" else None] for part in parts]

        def between(a: int, b: int) -> dict[str, str]:
            ways = {"gw_src": self.rng.choice(gateways[a]), "gw_dst": self.rng.choice(gateways[b])}
            return {"src": parts[a].name, "dst": parts[b].name, **ways}

        ends = [between(a, b) for a, b in self.pairs(routing, len(parts))]
        xml = "".join(part.xml for part in parts)
        has_bypass = self.maybe(0.3) and parts[0].has_loopbacks and parts[1].has_loopbacks
        xml += self.routes("zoneRoute", ends, between(0, 1) if has_bypass else None)
        name = self.name("zone")
        return Zone(
            name,
            element("zone", xml, id=name, routing=routing),
            [host for part in parts for host in part.hosts],
            [gateway for part in parts if part.has_loopbacks for gateway in part.gateways],
            all(part.has_loopbacks for part in parts),
        )

    def table(self, *ranges: tuple[float, float]) -> str:
        sizes = self.rng.sample([0, 100, 1420, 9000, 65536, 300000], 3)
        rows = [[str(size), *(f"{self.rng.uniform(*r):.4g}" for r in ranges)] for size in sizes]
        return ";".join(":".join(row) for row in rows)

    def overhead(self) -> str:
        return self.table((0, 2e-5), (0, 1e-9))

    def settings(self) -> dict[str, str]:
        choices = {
            "network/model": self.rng.choice(["LV08", "CM02"]),
            "network/TCP-gamma": self.rng.choice(["0", "65536", "1000000"]),
            "network/crosstraffic": "0",
            "network/weight-S": self.rng.choice(["0", "100000"]),
            "network/latency-factor": "2.5",
            "network/bandwidth-factor": "0.8",
            "network/loopback-bw": "2e9",
            "network/loopback-lat": "3e-6",
            "smpi/lat-factor": self.table((0.5, 5)),
            "smpi/bw-factor": self.table((0.3, 1.1)),
            "smpi/async-small-thresh": self.rng.choice(["1000", "8192"]),
            "smpi/send-is-detached-thresh": self.rng.choice(["8192", "500000"]),
            "smpi/os": self.overhead(),
            "smpi/ois": self.overhead(),
            "smpi/or": self.overhead(),
        }
        chosen = {key: value for key, value in choices.items() if self.maybe(0.2)}
        if self.has_profiles:
            # Otherwise SimGrid cuts short the latency of a message whose link changes.
            chosen["network/weight-S"] = "0"
        return chosen


def random_case(seed: int, folder: Path) -> list[str]:
    """Writes a case's files, and returns the flags that name them."""
    rng = random.Random(seed)
    generator = Generator(rng, folder, has_profiles=seed % 5 == 0)
    zone = generator.zone(rng.choice([0, 0, 1, 1, 2]))
    settings = generator.settings()
    in_file = [key for key in settings if generator.maybe()]
    config = "".join(element("prop", id=key, value=settings.pop(key)) for key in in_file)
    platform = folder / "platform.xml"
    platform.write_text(
        f"{HEADER}{element('config', config) * bool(config)}{zone.xml}</platform>\n"
    )

    ranks = rng.randint(2, 12) if zone.has_loopbacks else min(len(zone.hosts), 10)
    flags = ["-np", str(ranks), "-platform", str(platform)]
    if generator.maybe(0.8):
        slots = ["", "", "", ":2"] if zone.has_loopbacks else [""]
        hosts = rng.sample(zone.hosts, len(zone.hosts))
        (folder / "hosts").write_text("".join(f"{host}{rng.choice(slots)}\n" for host in hosts))
        flags += ["-hostfile", str(folder / "hosts")]
    flags += [f"--cfg={key}:{value}" for key, value in settings.items()]
    (folder / "flags").write_text(" ".join(flags) + "\n")
    return flags
