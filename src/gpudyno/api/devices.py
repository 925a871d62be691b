"""What could `bench` and `stress` run on?"""

from collections.abc import Sequence

from gpudyno.api.arguments import listed
from gpudyno.benchmarks.devices.inventory import take_inventory
from gpudyno.benchmarks.workers.pool import Pool
from gpudyno.model.report import Report


def devices(*, apis: str | Sequence[str] = ()) -> Report:
    """Every device on these APIs, or on all, without loading any."""
    with Pool() as pool:
        found = take_inventory(pool, listed(apis))
    return Report(command="bench", devices=found.devices, skipped=found.skipped)
