"""A stream that is resumed."""

import csv
import os
import re
import socket
import threading
from pathlib import Path

import pytest

from fastbg.cli import main
from fastbg.run import checkpoint
from tests.films import crossing, write_video


@pytest.mark.parametrize(
    "unwritten", [(), ("objects", "tracks", "crossings"), ("tracks", "crossings")]
)
def test_what_was_in_progress_at_a_stop_is_kept_once(tmp_path, monkeypatch, unwritten):
    monkeypatch.chdir(tmp_path)
    video, truth = crossing(80)
    video[38:40, 36:44, 4:12] = 250  # too late to be decided before the first stop
    halves = [write_video(f"{t}.mkv", video[t : t + 40]) for t in (0, 40)]
    x = truth[39].nonzero()[1].mean() - 1  # the object is still on the line at the first stop
    Path("lines.txt").write_text(f"1.5: {x},0 {x},48")
    with socket.create_server(("127.0.0.1", 0)) as camera:

        def send():
            for half in halves:
                with camera.accept()[0] as viewer:
                    viewer.sendall(Path(half).read_bytes())

        threading.Thread(target=send, daemon=True).start()
        address = f"tcp://127.0.0.1:{camera.getsockname()[1]}"
        line = f"run {address} -o out --resume --lines lines.txt --save objects,tracks,report"
        assert main(line.split()) == 0
        stopped = {table: table.read_bytes() for table in Path("out").glob("*.csv")}
        checked = checkpoint.unpack(Path("out"))[0]["tables"]
        for table in (Path("out", f"{kind}.csv") for kind in unwritten):  # as after a kill
            assert checked[table.name] < table.stat().st_size
            os.truncate(table, checked[table.name])
        assert main(line.split()) == 0
    for table, text in stopped.items():
        rows = table.read_bytes().splitlines()
        assert table.read_bytes().startswith(text) and len(set(rows)) == len(rows)
    tracks, crossings = (
        list(csv.DictReader(Path("out", name).read_text().splitlines()))
        for name in ("tracks.csv", "crossings.csv")
    )
    assert "39" in [row["end_frame"] for row in tracks]
    assert {"38", "39"} & {row["frame"] for row in crossings}
    page = Path("out/report.html").read_text("utf-8")
    listed = re.findall(r"■</span> (\d+)", page)
    counted = re.search(r"<td>1.5<td>right<td>(\d+)", page)[1]
    assert (listed, int(counted)) == ([row["id"] for row in tracks], len(crossings))
