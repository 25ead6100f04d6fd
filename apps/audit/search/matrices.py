"""Signatures as a matrix of bits with a column for each block, stored row by row, so that a search reads few rows."""

from collections.abc import Iterable

import numpy as np

from apps.audit.search.signatures import MULTIPLIERS, OF_EVERYTHING, OF_NAMES, SLOTS, WINDOW, Region, folded


def of_blocks(count: int, blocks: Iterable[tuple[int, bool, str, str]]) -> bytes:
    """`count` is a multiple of eight."""
    columns = np.zeros((count // 8, SLOTS), np.uint8)
    for place, has_unread_record, names, payloads in blocks:
        signature = np.full(SLOTS, has_unread_record, np.uint8)
        _add(signature, OF_NAMES, names)
        _add(signature, OF_EVERYTHING, f"{names} {payloads}")
        columns[place // 8] |= signature * np.uint8(1 << place % 8)
    return columns.T.tobytes()


def side_by_side(matrices: Iterable[bytes]) -> bytes:
    return np.hstack([np.frombuffer(each, np.uint8).reshape(SLOTS, -1) for each in matrices]).tobytes()


def _add(signature: np.ndarray, region: Region, text: str) -> None:
    data = folded(text)
    windows = np.ndarray(len(data), "<u8", data + bytes(WINDOW), strides=(1,)).copy()
    for length in MULTIPLIERS:
        signature[region.slot(windows, length).view(np.int64)] = 1
