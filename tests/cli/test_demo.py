from fastbg.cli import main


def test_the_demo_scores_well_and_replaces_nothing(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "fastbg-demo").mkdir()
    (tmp_path / "fastbg-demo" / "street.mp4").write_text("mine")
    assert main(["demo", "-o", "fastbg-demo"]) == 1
    assert main(["demo", "--scene", "snow"]) == 2
    assert main(["demo"]) == 0
    assert float(capsys.readouterr().out.split()[-1]) > 0.85
    assert (tmp_path / "fastbg-demo-2" / "report.html").exists()
    assert (tmp_path / "fastbg-demo" / "street.mp4").read_text() == "mine"
