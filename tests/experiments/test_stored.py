"""Results that a release wrote open whole in every later one. The files in stored/ are never rewritten."""

from pathlib import Path

STORED = Path(__file__).with_name("stored")


def test_version_1_is_reported_and_resumed(aosolve):
    stored = (STORED / "version-1.jsonl").read_bytes()
    Path("r.jsonl").write_bytes(stored)
    lines = aosolve("report r.jsonl --format csv").out.splitlines()
    assert [line.split(",")[:2] for line in lines[1:]] == [["ao-fc", "2"], ["be", "2"]]
    resumed = aosolve("sweep --task count N=8,K=2,C=4,S=3,t=80 --seeds 3 -a ao-fc,be -j 1 -o r.jsonl")
    assert "6 runs in r.jsonl, 2 of them new" in resumed.err
    assert Path("r.jsonl").read_bytes().startswith(stored)
