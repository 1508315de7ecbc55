"""Drawn calls of the stencils, beside the device's peers."""

from everyday import Kind

KINDS: dict[str, Kind] = {}
