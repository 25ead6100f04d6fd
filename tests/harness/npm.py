"""The npm tools that tests/package.json pins, installed once per machine."""

import fcntl
import hashlib
import os
import shlex
import shutil
import subprocess
from functools import cache
from pathlib import Path

from apps.core.bundles import Bundle, cache_folder

MANIFEST = Path(__file__).parent.parent / "package.json"
NODE = Bundle("node", "Node.js", ("nodejs=22",))


@cache
def npm_modules() -> Path:
    """The node_modules folder, for a file such as axe-core/axe.min.js."""
    folder = cache_folder() / f"npm-{hashlib.sha256(MANIFEST.read_bytes()).hexdigest()[:8]}"
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "bin").exists():
            _install(folder)
    return folder / "node_modules"


def npm_bin(name: str) -> str:
    """The path of a tool such as `mcp-server-everything`. It runs on the pinned Node, whatever PATH holds."""
    path = npm_modules().parent / "bin" / name
    assert path.exists(), f"no package in {MANIFEST} provides {name}"
    return str(path)


def _install(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    wrappers = folder / "bin.new"
    wrappers.mkdir(parents=True)
    shutil.copy(MANIFEST, folder)
    npm = Path(shutil.which("npm") or NODE.program("npm"))
    subprocess.run(
        [npm, "install", "--no-package-lock", "--no-audit", "--no-fund", "--loglevel=error"],
        cwd=folder,
        env=os.environ | {"PATH": f"{npm.parent}{os.pathsep}{os.environ['PATH']}"},
        check=True,
    )
    tools = folder / "node_modules" / ".bin"
    for tool in tools.iterdir():
        wrapper = wrappers / tool.name
        wrapper.write_text(f'#!/bin/sh\nPATH={shlex.quote(str(tools))}:"$PATH" exec {shlex.quote(str(tool))} "$@"\n')
        wrapper.chmod(0o755)
    wrappers.rename(folder / "bin")


if __name__ == "__main__":
    print(npm_modules())
