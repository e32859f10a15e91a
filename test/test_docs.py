import re
import shlex
from pathlib import Path

import pytest
from manual_tables import BY_PAGE

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), flags=re.DOTALL)


def test_the_readmes_examples_run(tmp_path, monkeypatch, lfd_command):
    monkeypatch.chdir(tmp_path)
    for line in blocks("README.md", "sh")[1].splitlines()[1:]:
        code, printed = lfd_command(*shlex.split(line, comments=True)[1:])
        assert code == 0, printed
    assert (tmp_path / "report.html").is_file()
    exec(blocks("README.md", "python")[0], names := {})
    assert names["command"] == pytest.approx([9.81, 0, 0, 0], abs=1.0)


def test_the_control_pages_examples_run():
    exec("\n".join(blocks("docs/control.md", "python")), names := {})
    assert names["solution"].states[-1, 0] == pytest.approx(1.0, abs=0.1)
    assert names["gentle"].converged
    assert names["gentle"].states[:20, 1].max() == pytest.approx(0.5, abs=1e-3)
    assert names["fifty"].gain[0] == pytest.approx(names["forever"].gain, rel=0.01)


@pytest.mark.parametrize(
    ("page", "holds"), [("simulation", "simulator.time >= 20"), ("gymnasium", "-1 < reward < 0 and not terminated")]
)
def test_the_simulators_examples_run(page, holds):
    exec("\n".join(blocks(f"docs/{page}.md", "python")), names := {})
    assert eval(holds, names)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        headings = re.findall(r"^#+ (.*)", target.read_text(), flags=re.MULTILINE) if anchor else []
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]


@pytest.mark.parametrize("page", BY_PAGE)
def test_the_tables_of_limits_settings_and_states_are_the_sources(page):
    assert BY_PAGE[page]() in (ROOT / "docs" / f"{page}.md").read_text()
