import shutil
from dataclasses import replace
from pathlib import Path

import lfd_ros as lfd

RELEASED = Path(__file__).parents[1] / "skills" / "stored" / "format-1"


def contents(folder):
    files = (path for path in folder.rglob("*.*") if "history" not in path.relative_to(folder).parts)
    return {path.relative_to(folder): path.read_bytes() for path in files}


def test_each_skill_that_was_replaced_can_be_put_back_byte_for_byte(tmp_path, lfd_command):
    folder = shutil.copytree(RELEASED, tmp_path / "skill")
    (folder / "notes.txt").write_text("mine")
    assert "nothing to put back" in lfd_command("restore", folder)[1]
    skill, versions = lfd.Skill.load(folder), [contents(folder)]
    for factor, flights in ((2, skill.flights), (3, skill.flights), (4, ())):
        replace(skill, cost=lfd.Cost(factor * skill.cost.q, skill.cost.r), flights=flights).save(folder, force=True)
        versions.append(contents(folder))
    assert lfd.Skill.load(folder / "history" / "2").cost.q[0] == 2 * skill.cost.q[0]
    first, second = (next((folder / "history" / number / "flights").iterdir()) for number in "23")
    assert first.samefile(second)

    for arguments, expected in (((), 2), ((), 3), ((1,), 0)):
        assert lfd_command("restore", folder, *arguments)[0] == 0
        assert contents(folder) == versions[expected]
    assert lfd_command("restore", folder, 9) == (2, f"lfd: error: {folder} has no version 9: it has 1, 2, 3, 4, 5, 6\n")


def test_the_history_outlasts_edits_links_and_a_folder_of_the_users_with_its_name(tmp_path, lfd_command):
    folder = shutil.copytree(RELEASED, tmp_path / "skill")
    (folder / "vehicle.yaml").rename(tmp_path / "shared.yaml")
    (folder / "vehicle.yaml").symlink_to("../shared.yaml")
    (mine := folder / "history" / "1" / "reference.csv").parent.mkdir(parents=True)
    mine.write_text("mine")
    for _ in range(2):
        lfd.Skill.load(folder).save(folder, force=True)
    next((folder / "flights").iterdir()).write_text("spoilt")
    for number in (3, 2):
        assert lfd_command("restore", folder, number)[0] == 0
        assert len(lfd.Skill.load(folder).flights[0]) == 4
    assert mine.read_text() == "mine"
    assert lfd_command("restore", folder, 4)[0] == 2
    (folder / "skill.yaml").write_text("{")
    assert "Use the earlier skill in" in lfd_command("restore", folder)[1]
