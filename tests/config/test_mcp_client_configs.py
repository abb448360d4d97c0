"""Importing servers from the configs of MCP clients."""

import json

import pytest

from optimizer.config.mcp_client_configs import import_servers
from optimizer.errors import InputError


def imported(folder, name, text):
    (folder / name).write_text(text)
    return import_servers(folder / name, (), folder)


def test_codexs_config_is_read(tmp_path):
    text = """
model = "x"
[mcp_servers.docs]
url = "https://docs.example.invalid/mcp"
bearer_token_env_var = "DOCS"
http_headers = { X-Org = "acme-7" }
[mcp_servers.local]
command = "run"
env_vars = ["HOME_DIR"]
cwd = "sub"
startup_timeout_sec = 20
[mcp_servers.off]
command = "no"
enabled = false
"""
    found = imported(tmp_path, "config.toml", text)
    assert found.servers == {
        "docs": {
            "url": "https://docs.example.invalid/mcp",
            "headers": {"X-Org": "${DOCS_X_ORG}", "Authorization": "Bearer ${DOCS}"},
        },
        "local": {"command": ["run"], "cwd": "sub", "env": {"HOME_DIR": "${HOME_DIR}"}},
    }
    assert found.secrets == {"DOCS_X_ORG": "acme-7"}


@pytest.mark.parametrize(
    ("args", "written"),
    [
        (["--token", "abcdefgh"], ["--token", "${S_TOKEN}"]),
        (["--api-key=abcdefgh"], ["--api-key=${S_API_KEY}"]),
        (["-e", "DB_PASSWORD=abc"], ["-e", "DB_PASSWORD=${S_DB_PASSWORD}"]),
        (
            ["--header", "Authorization: Bearer abc"],
            ["--header", "Authorization: ${S_AUTHORIZATION}"],
        ),
        (["postgresql://ada:pw@localhost/db"], ["${S_SECRET}"]),
        (["--config", '{"apiKey": "abc"}'], ["--config", "${S_CONFIG}"]),
        (["Server=db;Password=abc"], ["Server=${S_SERVER}"]),
        (["DB_PASS=abc", "MYSQL_PWD=abd"], ["DB_PASS=${S_DB_PASS}", "MYSQL_PWD=${S_MYSQL_PWD}"]),
        (["postgres://u:pw@${HOST}/d"], ["${S_SECRET}"]),
        (["--token", "${TOKEN:-abc}"], ["--token", "${S_TOKEN}"]),
        (["--token", "${TOKEN}", "postgres://u:${PW}@h/d", "--max-tokens", "500"], None),
        (["ghp_abcdefgh"], ["${S_SECRET}"]),
        (["${env:KEY}", "${input:api-key}", "${A:-b}"], ["${KEY}", "${API_KEY}", "${A:-b}"]),
        (["-y", "@scope/server-name@1.2.3", "--port", "8000"], None),
        (["-e", "GITHUB_PERSONAL_ACCESS_TOKEN", "awslabs.s3-tables-mcp-server@latest"], None),
    ],
)
def test_a_secret_among_the_arguments_becomes_a_reference(tmp_path, args, written):
    found = imported(
        tmp_path, "a.json", json.dumps({"servers": {"s": {"command": "c", "args": args}}})
    )
    assert found.servers["s"]["command"] == ["c", *(written or args)]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('{"theme": "dark"}', 'it has no "mcpServers"'),
        ('{"mcpServers": {"a": {"args": []}}}', 'either a "command" or a "url"'),
        ('{"mcpServers": {"a": {"command": "c", "args": "-y"}}}', "a: args: should be a list"),
        ('{"mcpServers": {"a": {"type": "sse", "url": "http://127.0.0.1/"}}}', "speaks SSE"),
    ],
)
def test_a_config_with_no_usable_server_is_refused(tmp_path, text, said):
    with pytest.raises(InputError, match=said):
        imported(tmp_path, "a.json", text)
