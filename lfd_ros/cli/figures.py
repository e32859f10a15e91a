"""What `--json` prints."""

import json
from typing import Any


def print_json(figures: Any) -> None:
    """JSON has no infinity and no NaN, so they are null."""
    print(json.dumps(json.loads(json.dumps(figures), parse_constant=lambda _: None)))
