"""Times every feature through each interface that users call, on a small and a large input.

    .venv/bin/python -m benchmarks.interfaces [--only PATTERN] [--seed 1] [--cpu]

Work is linear if its time grows no more than its input. With DATABASE_URL and REDIS_URL set,
it makes databases of its own on that server. It exits 1 if a row could not be measured.
"""

import argparse
import re
import sys
import tempfile
import traceback
from contextlib import closing
from pathlib import Path

from benchmarks.interfaces import adding, agents, browser, commands, pages, readers, table
from benchmarks.interfaces.bench import Bench


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--only", default="", help="a regular expression for a row's name and unit")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--cpu", action="store_true", help="count CPU time, for a busy machine")
    options = parser.parse_args()
    failed = False
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(Bench(Path(folder), options.seed)) as bench,
    ):
        stopwatch = table.Stopwatch(options.cpu)
        print(table.HEAD)
        for area in (pages, adding, agents, readers, commands, browser):
            for row in area.rows(bench):
                if re.search(options.only, f"{row.name} {row.sizes.unit}", re.IGNORECASE):
                    try:
                        print(stopwatch.line(row), flush=True)
                    except Exception:  # the other rows are still worth having
                        print(f"| {row.name} | failed |", flush=True)
                        traceback.print_exc(-2)
                        failed = True
    sys.exit(failed)


if __name__ == "__main__":
    main()
