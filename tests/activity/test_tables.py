import csv
import json

import pytest

from fastbg import InputError
from fastbg.activity import Event, Sighting, write_events, write_objects

SEEN = Sighting(0, 0.04, 3, "door", 0, 5, 6, 7, 3.0, 8.5, 42)


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_each_format_holds_the_record(tmp_path):
    for name in ("a.csv", "a.jsonl", "a.txt"):
        write_objects(tmp_path / name, [SEEN])
    assert read_csv(tmp_path / "a.csv") == [
        {k: str(v) for k, v in SEEN._asdict().items()} | {"inferred": "0"}
    ]
    assert Sighting(**json.loads((tmp_path / "a.jsonl").read_text())) == SEEN
    assert (tmp_path / "a.txt").read_text() == "1,3,1,6,6,7,1,-1,-1,-1\n"


@pytest.mark.parametrize(
    "name",
    [
        "=1+1",
        " +A1",
        "-2+3",
        "@SUM(1)",
        "1-2",
        "007",
        "1e5",
        "3/4",
        "TRUE",
        "Mar 1",
        "1 march",
        "SEPT2",
        "9 am",
        "$5",
        "#N/A",
    ],
)
def test_names_that_a_spreadsheet_would_run_or_change_are_marked_as_text(tmp_path, name):
    write_objects(tmp_path / "a.csv", [SEEN._replace(region=name)])
    assert read_csv(tmp_path / "a.csv")[0]["region"] == f"'{name}"


@pytest.mark.parametrize(
    "name", ["12", "lane 1", "E1", "1a", "May", "mark 1", 'a,"b"\n=c', "entrée", ""]
)
def test_other_names_are_kept(tmp_path, name):
    write_objects(path := tmp_path / "a.csv", [SEEN._replace(region=name)])
    assert read_csv(path)[0]["region"] == name
    assert path.read_bytes().startswith(b"frame") == name.isascii()


def test_no_events_still_gives_a_header_and_nothing_is_replaced(tmp_path):
    write_events(path := tmp_path / "a.csv", [])
    with pytest.raises(FileExistsError):
        write_objects(path, [SEEN])
    with pytest.raises(InputError, match="csv, jsonl"):
        write_events(tmp_path / "a.xlsx", [])
    assert path.read_text() == ",".join(Event._fields) + "\n"
