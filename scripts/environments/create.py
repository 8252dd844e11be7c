"""Creates a conda-forge environment with Python alone: create.py CACHE PREFIX SPEC..."""

import asyncio
import os
import sys
from pathlib import Path

from rattler import Gateway, MatchSpec, Platform, VirtualPackage, install, solve


async def create(cache: Path, prefix: str, specs: "list[str]") -> None:
    wanted = [MatchSpec(spec, strict=False) for spec in specs]
    gateway = Gateway(cache_dir=cache / "repodata")
    platform = Platform(os.environ.get("CONDA_SUBDIR") or str(Platform.current()))
    records = await solve(
        ["conda-forge"],
        wanted,
        gateway=gateway,
        platforms=[platform, Platform("noarch")],
        virtual_packages=VirtualPackage.detect(),
    )
    watched = sys.stderr.isatty()
    await install(records, prefix, cache_dir=cache, execute_link_scripts=True, show_progress=watched)


if __name__ == "__main__":
    asyncio.run(create(Path(sys.argv[1]), sys.argv[2], sys.argv[3:]))
