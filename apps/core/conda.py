"""`python -m apps.core.conda PREFIX SPEC…` installs packages. Progress goes to stderr, a failure to stdout."""

import asyncio
import os
import shutil
import sys
from pathlib import Path

import rattler


async def install(prefix: Path, specs: list[str]) -> None:
    downloads = prefix.parent / "downloads"
    records = await rattler.solve(
        [os.environ.get("INTERLOCK_CONDA_CHANNEL") or "conda-forge"],
        specs,
        gateway=rattler.Gateway(cache_dir=downloads / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    megabytes = sum(record.size or 0 for record in records) / 1e6
    print(f"Fetching {len(records)} packages, {megabytes:.0f} MB…", file=sys.stderr)
    shutil.rmtree(prefix, ignore_errors=True)  # What an interrupted attempt left.
    await rattler.install(records, target_prefix=prefix, cache_dir=downloads / "packages")


def main() -> int:
    try:
        asyncio.run(install(Path(sys.argv[1]), sys.argv[2:]))
    except KeyboardInterrupt:
        return 130
    except Exception as error:  # rattler's errors share no base class.
        print(str(error).strip().partition("\n")[0] or type(error).__name__, flush=True)
        return 1
    return 0


if __name__ == "__main__":
    # rattler's native threads may still be calling into Python, and crash if the interpreter shuts down under them.
    os._exit(main())
