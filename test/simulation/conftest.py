import itertools
import json

import pytest


@pytest.fixture
def vehicle_file(tmp_path):
    """Writes a vehicle file with the given `simulation` section, or with none."""
    numbers = itertools.count()

    def write(thrust=(1.0, 28.0), rates=(12.0, 12.0, 4.0), **simulation):
        document = {"name": "mine", "limits": {"thrust": thrust, "rates": rates}}
        path = tmp_path / f"vehicle-{next(numbers)}.yaml"
        path.write_text(json.dumps(document | ({"simulation": simulation} if simulation else {})))
        return path

    return write
