"""Drawn calls of the reductions, beside the device's peers."""

from everyday import Kind

KINDS: dict[str, Kind] = {}
