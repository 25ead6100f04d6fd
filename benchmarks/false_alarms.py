"""What each mask finds in installed packages and their manuals, where it should find next to nothing.

With the number 1 it also lists each distinct finding with its place, for someone to judge.
"""

import gzip
import sysconfig
from collections import Counter, defaultdict
from pathlib import Path

from apps.core import jsontext
from benchmarks.parts.masks import DETECTORS, Kind

FOLDERS = [
    *sorted(Path("/usr/lib").glob("python3.*")),
    Path(sysconfig.get_path("purelib")),
    *map(Path, ["/usr/lib/node_modules", "/usr/include", "/usr/share/perl", "/usr/share/doc", "/usr/share/man"]),
]
# These say something about the machine.
LOCAL = ("direct_url.json", ".pth", "npmrc")
MAX_BYTES = 8_000_000


def texts():
    """Each different one once."""
    seen = set()
    for path in (path for folder in FOLDERS for path in sorted(folder.rglob("*"))):
        if path.is_symlink() or not path.is_file() or path.name.endswith((*LOCAL, ".pyc", ".so")):
            continue
        with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file:
            try:
                data = file.read(MAX_BYTES)
                text = data.decode()
            except (OSError, UnicodeDecodeError):
                continue
        if "\0" not in text and hash(text) not in seen:
            seen.add(hash(text))
            yield path, text


def main(listing=0):
    files = size = 0
    counts, places, paths = Counter(), defaultdict(dict), defaultdict(set)
    for path, text in texts():
        data = jsontext.encode(text)
        files, size = files + 1, size + len(text.encode())
        for kind in Kind:
            for spans in (spans for detector in DETECTORS[kind] for spans in detector.findings(data) if spans):
                start, end = spans[0][0], spans[-1][1]
                counts[kind] += 1
                paths[kind].add(path)
                places[kind].setdefault(data[start:end], (path, data[max(start - 40, 0) : start], data[end : end + 20]))
    print(f"{files:,} files, {size / 1e6:,.0f} MB")
    for kind in Kind:
        print(
            f"| {kind.value} | {counts[kind]:,} found | {len(places[kind]):,} distinct | {len(paths[kind]):,} files |"
        )
    for kind in Kind if listing else ():
        for value, (path, before, after) in places[kind].items():
            shown = value[:16] if kind == Kind.SECRETS else value
            print(kind.value, path, *(part.decode(errors="replace") for part in (before, shown, after)), sep="\t")
