"""Drawn calls of the selection, beside the device's peers."""

from everyday import Kind

KINDS: dict[str, Kind] = {}
