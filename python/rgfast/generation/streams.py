"""Derivation of random stream keys."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

STREAM_VERSION = 1
"""Increment this whenever the same seed and settings would generate different data."""


def compute_digest(value: Any) -> bytes:
    """Return the SHA-256 of a JSON-like value. 1 and 1.0 hash equally, and key order is ignored."""
    return hashlib.sha256(json.dumps(_canonicalize_value(value), sort_keys=True).encode()).digest()


def _canonicalize_value(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _canonicalize_value(entry) for name, entry in value.items()}
    if isinstance(value, list | tuple):
        return [_canonicalize_value(entry) for entry in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def derive_stream_key(seed: int, replication: int, settings: Mapping[str, Any]) -> bytes:
    return compute_digest([STREAM_VERSION, seed, replication, dict(settings)])
