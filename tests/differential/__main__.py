"""Runs seeded random IR and Csmith's programs as PTX and on the CPU, and reduces what differs."""

import argparse
import itertools
import math
import time
from pathlib import Path

from harness import BUILD, toolkit_root
from harness.daemon import temporary_daemon
from meaning.routes import ROUTES, Route

from .campaign import SOURCES, Campaign

# A turn takes this many batches of random IR, and one of Csmith's, which costs about as much.
IR_BATCHES = 4


def parse_arguments():
    parser = argparse.ArgumentParser("differential", description=__doc__)
    add = parser.add_argument
    add("--seed", type=int, default=0, help="the first seed")
    add("--count", type=int, default=10**9, help="the number of seeds of each source")
    add("--seconds", type=float, default=math.inf, help="start no batch after this time")
    add("--source", choices=SOURCES, help="only this one")
    add(
        "--route", nargs=2, action="append", metavar=("BACKEND", "ARCH"), help="instead of all four"
    )
    add("--nvvm-option", action="append", default=[], help="such as --nvvm-option=-opt=0")
    add("--timeout", default="30s", help="after which a compile counts as hanging")
    add("--reduce", type=int, default=3, help="how many programs that fail alike to reduce")
    add("--save", type=Path, default=BUILD / "differential", help="the folder for those programs")
    return parser.parse_args()


def batches(name, seeds):
    """Cut at multiples of the batch's size, so a program has the same neighbours in every run."""
    size = SOURCES[name].batch
    for start in range(seeds.start // size * size, seeds.stop, size):
        yield name, range(max(start, seeds.start), min(start + size, seeds.stop))


def schedule(only, seeds):
    if only:
        return batches(only, seeds)
    turns = itertools.zip_longest(batches("csmith", seeds), *[batches("ir", seeds)] * IR_BATCHES)
    return filter(None, itertools.chain.from_iterable(turns))


def main():
    arguments = parse_arguments()
    routes = [Route(*pair) for pair in arguments.route or ROUTES]
    deadline, last = time.monotonic() + arguments.seconds, {}
    with temporary_daemon(config={"workers": {"count": 1, "timeout": arguments.timeout}}) as daemon:
        campaign = Campaign(
            daemon, routes, arguments.save, arguments.reduce, nvvm_options=arguments.nvvm_option
        )
        for name, seeds in schedule(
            arguments.source, range(arguments.seed, arguments.seed + arguments.count)
        ):
            if time.monotonic() > deadline:
                break
            campaign.run(name, seeds)
            last[name] = seeds[-1]
    print(f"{toolkit_root()}, by {', '.join(map(str, routes))}:")
    for name, seed in last.items():
        counts = (
            f"{campaign.counts[name, word]} {word}" for word in ("agree", "differ", "left out")
        )
        print(f"  {name}, seeds {arguments.seed} to {seed}: {', '.join(counts)}")
    return {outcome for _, outcome in campaign.counts} - {"left out"} != {"agree"}


raise SystemExit(main())
