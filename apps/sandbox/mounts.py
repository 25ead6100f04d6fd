"""Turns a view of the files into bubblewrap's arguments."""

import os

from apps.sandbox.view import Access, View, access_at, can_change, is_below, parents

KERNEL = ["--dev", "/dev", "--proc", "/proc", "--ro-bind", "/proc/sys", "/proc/sys"]


def arguments(view: View) -> list[str]:
    layers = {path: access for path, access in view.layers.items() if path not in ("/dev", "/proc")}
    layers |= _pins(layers)
    has_own_tmp = not access_at("/tmp", layers)
    if has_own_tmp:
        # The folders that lead to a named path must not take files that would then vanish.
        leading = {f"/tmp/{path.split('/')[2]}" for path in layers if is_below(path, "/tmp")}
        layers = dict.fromkeys(leading, Access.NONE) | layers

    mounts, empty = [], []
    for path, access in sorted(layers.items()):
        if access and is_below(path, "/dev"):
            mounts += ["--dev-bind", path, path]
        elif access:
            mounts += ["--bind-try" if access == Access.WRITE else "--ro-bind", path, path]
        elif not os.path.isdir(path):
            mounts += ["--ro-bind", os.devnull, path]
        else:
            # bubblewrap begins with an empty root.
            mounts += ["--tmpfs", path] if path != "/" else []
            empty.append(path)
        if path == "/":
            mounts += KERNEL + ["--tmpfs", "/tmp"] * has_own_tmp
    for link, target in view.links.items():
        if not access_at(link, layers) and not is_below(link, "/proc"):
            mounts += ["--symlink", target, link]
    return mounts + [part for path in empty for part in ("--remount-ro", path)]


def _pins(layers: dict[str, Access]) -> dict[str, Access]:
    """A mount point cannot be renamed, so no program can move a guarded folder's parent and put its own there."""
    guarded = [path for path, access in layers.items() if access < Access.WRITE]
    above = {folder for path in guarded for folder in parents(path)} - layers.keys()
    return {
        folder: Access.WRITE
        for folder in above
        if access_at(folder, layers) == Access.WRITE and can_change(os.path.dirname(folder))
    }
