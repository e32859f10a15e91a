import subprocess
import sys

import lfd_ros as lfd
from lfd_ros.simulation.trials import demonstrate


def test_two_improvements_at_once_keep_both_their_flights(tmp_path):
    first, *others = (demonstrate("quadrotor", "circle", seed=seed).flight for seed in range(3))
    lfd.learn([first], only="dynamics,trajectory").save(tmp_path / "skill")
    for name, flight in zip("ab", others, strict=True):
        lfd.write_flight(flight, tmp_path / f"{name}.csv")
    command = [sys.executable, "-c", "from lfd_ros.cli.main import main; main()", "improve", "skill"]
    jobs = [subprocess.Popen([*command, f"{name}.csv"], cwd=tmp_path) for name in "ab"]
    assert [job.wait(300) for job in jobs] == [0, 0]
    assert {"a.csv", "b.csv"} < {flight.name for flight in lfd.Skill.load(tmp_path / "skill").flights}
