import pytest


@pytest.fixture(autouse=True)
def no_certificates(monkeypatch, tmp_path):
    """Loading them takes each HTTP client 30 ms, and loopback servers speak plain HTTP."""
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path))
