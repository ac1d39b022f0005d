"""Downloads are verified, retried and cached."""

import gzip
import hashlib
import os
import shutil
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import requests

from separatrix.data.download import MIRROR_ENV_VAR, fetch_file
from separatrix.errors import StudyError

BODY = b"x,label\n" + b"".join(b"%d.5,%d\n" % (i % 7, i % 2) for i in range(60))
GZIPPED_BODY = gzip.compress(BODY)
SHA256 = hashlib.sha256(BODY).hexdigest()


@pytest.fixture
def server(monkeypatch):
    """A loopback server that sends `queued_responses` first, and then the complete file."""
    monkeypatch.delenv(MIRROR_ENV_VAR, raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.request_count += 1
            response = server.queued_responses.pop(0) if server.queued_responses else "complete"
            if isinstance(response, int):
                return self.send_error(response)
            if isinstance(response, tuple):
                status, retry_after = response
                self.send_response(status)
                self.send_header("Retry-After", retry_after)
                return self.end_headers()
            self.send_response(200)
            if response == "gzip":
                self.send_header("Content-Encoding", "gzip")
                self.end_headers()
                return self.wfile.write(GZIPPED_BODY)
            self.send_header("Content-Length", str(len(BODY)))
            self.end_headers()
            self.wfile.write(
                {"complete": BODY, "truncated": BODY[:20], "corrupt": BODY[::-1]}[response]
            )

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.queued_responses, server.request_count = [], 0
        server.url = f"http://127.0.0.1:{server.server_port}/my%20table.csv"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


def test_download_is_retried_and_cached(server, tmp_path):
    server.queued_responses += ["truncated", 503]
    assert fetch_file(server.url, SHA256, tmp_path).read_bytes() == BODY
    assert fetch_file(server.url, SHA256, tmp_path).name == "my table.csv"
    assert server.request_count == 3


@pytest.mark.parametrize("status", [429, 503])
@pytest.mark.parametrize("retry_after, expected_seconds", [("7", 7), ("86400", 120)])
def test_retry_after_is_respected(
    status, retry_after, expected_seconds, server, tmp_path, monkeypatch
):
    delays = []
    monkeypatch.setattr(time, "sleep", delays.append)
    server.queued_responses.append((status, retry_after))
    assert fetch_file(server.url, SHA256, tmp_path).read_bytes() == BODY
    assert delays == [expected_seconds]


def test_corrupt_cache_file_is_replaced(server, tmp_path):
    fetch_file(server.url, SHA256, tmp_path).write_bytes(b"damaged")
    assert fetch_file(server.url, SHA256, tmp_path).read_bytes() == BODY


@pytest.mark.parametrize(
    "response, cause, attempt_count",
    [
        ("truncated", "was interrupted", 3),
        ("corrupt", "sha256", 3),
        (404, "404", 1),
        (500, "500", 3),
    ],
)
def test_failed_download_leaves_no_file(response, cause, attempt_count, server, tmp_path):
    server.queued_responses += [response] * 5
    with pytest.raises(
        StudyError, match=f"my table.csv from {server.url}.*{cause}.*{MIRROR_ENV_VAR}"
    ):
        fetch_file(server.url, SHA256, tmp_path)
    assert server.request_count == attempt_count
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


@pytest.mark.parametrize("content", [GZIPPED_BODY, BODY], ids=["curl", "browser"])
def test_hash_matches_with_or_without_content_encoding(content, server, tmp_path):
    server.queued_responses += ["gzip"] * 3
    path = fetch_file(server.url, hashlib.sha256(content).hexdigest(), tmp_path)
    assert path.read_bytes() == content


def test_cached_file_respects_umask(server, tmp_path):
    previous_umask = os.umask(0o002)
    try:
        assert fetch_file(server.url, SHA256, tmp_path).stat().st_mode & 0o777 == 0o664
    finally:
        os.umask(previous_umask)


def test_certificate_error_is_reported(server, tmp_path, monkeypatch):
    def raise_ssl_error(*_, **__):
        raise requests.exceptions.SSLError

    monkeypatch.setattr(requests.Session, "get", raise_ssl_error)
    with pytest.raises(StudyError, match="certificate"):
        fetch_file(server.url, SHA256, tmp_path)


def test_mirror_file_is_found_by_name_and_verified(server, tmp_path, monkeypatch):
    monkeypatch.setenv(MIRROR_ENV_VAR, str(tmp_path))
    (tmp_path / "my table.csv").write_bytes(b"something else")
    with pytest.raises(StudyError, match="does not have the sha256"):
        fetch_file(server.url, SHA256, tmp_path / "cache")
    (tmp_path / "my table.csv").write_bytes(BODY)
    assert fetch_file(server.url, SHA256, tmp_path / "cache").read_bytes() == BODY
    assert server.request_count == 0


def test_study_downloads_once_and_reports_failure(server, workspace):
    dataset = {"source": server.url, "sha256": SHA256, "target": "label"}
    workspace.write_study({"datasets": {"remote": dataset}, "costs": [], "models": {}})
    server.queued_responses.append(404)
    output = workspace.run_separatrix("run", "study.yaml", succeeds=False)
    assert f"Error: cannot download my table.csv from {server.url}" in output
    assert "Traceback" not in output
    workspace.run()
    assert workspace.read_table("datasets").rows.tolist() == [60]
    assert workspace.run() == set()
    assert server.request_count == 2
    shutil.rmtree(workspace.directory / "data")
    dataset["classes"] = [1, 0]
    workspace.write_study({"datasets": {"remote": dataset}, "costs": [], "models": {}})
    assert workspace.run() >= {"read/remote", "report"}
