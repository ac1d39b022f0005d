"""Seeds that depend on a job's identity, and not on the order in which jobs run."""

import hashlib
import json


def derive_seed(seed: int, *identity: object) -> int:
    """Hash `seed` and the JSON-encodable values `identity` into a 31-bit seed.

    For a computation, `identity` must not contain a user's name for a dataset, model or run:
    renaming one must not change a result.
    """
    digest = hashlib.sha256(json.dumps([seed, *identity]).encode()).digest()
    return int.from_bytes(digest[:4]) >> 1
