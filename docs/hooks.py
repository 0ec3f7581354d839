"""MkDocs hook: writes the command reference from the command's own parser."""

import argparse
import os
from unittest import mock

from fastbg.cli import build_parser

_MARKER = "<!-- commands -->"


def on_page_markdown(markdown: str, **_: object) -> str:
    if _MARKER not in markdown:
        return markdown
    (commands,) = (a for a in build_parser()._actions if isinstance(a, argparse._SubParsersAction))
    with mock.patch.dict(os.environ, COLUMNS="92", PYTHON_COLORS="0"):  # whatever the terminal
        sections = [
            f"## fastbg {name}\n\n```text\n{parser.format_help()}```\n"
            for name, parser in commands.choices.items()
        ]
    return markdown.replace(_MARKER, "\n".join(sections))
