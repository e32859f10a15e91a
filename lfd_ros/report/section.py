"""What the page is made of. Every string here is plain text, which the template escapes."""

from collections.abc import Sequence
from dataclasses import dataclass

from lfd_ros.report.charts import Chart


@dataclass(frozen=True)
class PageTable:
    """A header, and rows of text."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]


@dataclass(frozen=True)
class PageSection:
    """A heading, a paragraph, and then charts and tables."""

    title: str
    text: str
    charts: Sequence[Chart] = ()
    tables: Sequence[PageTable] = ()
