"""The tasks that one task depends on and that depend on it, and where each goes in a drawing."""

from collections import defaultdict
from dataclasses import dataclass
from statistics import mean

from apps.workspaces.models import Task

MAX_TASKS_EACH_WAY = 100
BOX_WIDTH, BOX_HEIGHT = 176, 56
COLUMN_STEP, ROW_STEP = BOX_WIDTH + 56, BOX_HEIGHT + 16
MARGIN = 4

Link = Task.upstreams.through


@dataclass(frozen=True)
class Lineage:
    tasks: list[Task]
    # (upstream id, downstream id)
    edges: list[tuple[int, int]]
    upstream_ids: list[int]
    downstream_ids: list[int]
    truncated: bool


@dataclass(frozen=True)
class Drawing:
    width: int
    height: int
    boxes: list[tuple[Task, int, int]]
    arrows: list[str]
    box_width: int = BOX_WIDTH
    box_height: int = BOX_HEIGHT


def lineage_of(task: Task) -> Lineage:
    above, more_above = _reachable(task.pk, "from_task", "to_task")
    below, more_below = _reachable(task.pk, "to_task", "from_task")
    ids = [*above, task.pk, *below]
    links = Link.objects.filter(from_task__in=ids, to_task__in=ids)
    return Lineage(
        tasks=Task.objects.filter(pk__in=ids).order_by("pk").in_brief(),
        edges=sorted(links.values_list("to_task", "from_task")),
        upstream_ids=above,
        downstream_ids=below,
        truncated=more_above or more_below,
    )


def draw(lineage: Lineage) -> Drawing:
    """Each task stands one column right of its last upstream task, and as near to their rows as there is room."""
    parents = defaultdict(list)
    for upstream, downstream in lineage.edges:
        parents[downstream].append(upstream)
    cells: dict[int, tuple[int, int]] = {}
    for task in lineage.tasks:  # An upstream task always has the smaller id.
        before = [cells[parent] for parent in parents[task.pk]]
        column = max((x + 1 for x, _ in before), default=0)
        row = int(mean(y for _, y in before)) if before else 0
        while (column, row) in cells.values():
            row += 1
        cells[task.pk] = column, row
    corners = {pk: (MARGIN + x * COLUMN_STEP, MARGIN + y * ROW_STEP) for pk, (x, y) in cells.items()}
    return Drawing(
        width=max(x for x, _ in corners.values()) + BOX_WIDTH + MARGIN,
        height=max(y for _, y in corners.values()) + ROW_STEP,
        boxes=[(task, *corners[task.pk]) for task in lineage.tasks],
        arrows=[_arrow(corners[upstream], corners[downstream]) for upstream, downstream in lineage.edges],
    )


def _reachable(start: int, near: str, far: str) -> tuple[list[int], bool]:
    found: list[int] = []
    frontier = [start]
    while frontier and len(found) <= MAX_TASKS_EACH_WAY:
        links = Link.objects.filter(**{f"{near}__in": frontier}).exclude(**{f"{far}__in": found})
        frontier = list(links.values_list(far, flat=True).distinct().order_by(far)[: MAX_TASKS_EACH_WAY + 1])
        found += frontier
    return sorted(found[:MAX_TASKS_EACH_WAY]), len(found) > MAX_TASKS_EACH_WAY


def _arrow(source: tuple[int, int], target: tuple[int, int]) -> str:
    x1, y1 = source[0] + BOX_WIDTH, source[1] + BOX_HEIGHT // 2
    x2, y2 = target[0] - 2, target[1] + BOX_HEIGHT // 2
    bend = (COLUMN_STEP - BOX_WIDTH) // 2
    if target[0] - source[0] == COLUMN_STEP:
        return f"M{x1} {y1}C{x1 + bend} {y1} {x2 - bend} {y2} {x2} {y2}"
    # An arrow that skips a column runs in the gap below its row, not through the boxes.
    gap = y1 + ROW_STEP // 2
    leave = f"C{x1 + bend} {y1} {x1 + bend} {gap} {x1 + 2 * bend} {gap}"
    return f"M{x1} {y1}{leave}H{x2 - 2 * bend}C{x2 - bend} {gap} {x2 - bend} {y2} {x2} {y2}"
