"""Calls with a wrong argument, on a real server."""

from pathlib import Path

from tests.support.projects import (
    stripback,
    write_project,
)


def test_probes_the_real_time_server_and_prints_what_it_finds(tmp_path):
    write_project(tmp_path, servers={"time": {"command": ["mcp-server-time"]}})
    process = stripback("audit", "--probe", "--out", "ideas", cwd=tmp_path)
    assert process.returncode == 0, process.stderr
    assert "get_current_time:" in process.stdout and "unhelpful-error" in process.stdout
    assert f"Idea: {Path('ideas/unhelpful-error-get_current_time.md')}" in process.stdout
