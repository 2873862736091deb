"""Stores that refuse single entries, and what S3 is sent. tests/integration has a real S3."""

import hashlib
import re

import pytest

from harness import kernels, wait_for
from harness.stores import LOOPBACK, Liar, Nginx, publish, remote

KEY = {"AWS_ACCESS_KEY_ID": "FROMVARIABLE", "AWS_SECRET_ACCESS_KEY": "hunter2"}


@pytest.mark.parametrize("status", [400, 403])
@pytest.mark.parametrize("method", ["GET", "PUT"])
def test_a_refused_entry_does_not_switch_the_store_off(cluster, method, status):
    rules = f"""set $case ""; if (-f $document_root/refuse) {{ set $case $request_method; }}
                if ($case = {method}) {{ return {status}; }}"""
    store = cluster.serve(Nginx, rules)
    daemon = cluster.start(store.url)
    (store.root / "refuse").touch()
    publish(daemon, kernels.unique(), raw=True)
    assert remote(daemon)["last_error"].endswith(f"{method} with {status}")
    assert remote(daemon)["available"] and remote(daemon)["writable"]

    # One that refuses everything is left alone in the end.
    wait_for(lambda: publish(daemon, kernels.unique(), raw=True) and not remote(daemon)["writable"])
    assert remote(daemon)["errors"] == 16
    assert remote(daemon)["available"] == (method == "PUT")


def start_with_s3(cluster, env, code="AccessDenied"):
    """The store has nothing, and says so as AWS does to one who may not list the bucket."""
    requests = []

    def answer(connection, data):
        head, _, body = data.partition(b"\r\n\r\n")
        line, *fields = head.decode().split("\r\n")
        headers = {name.lower(): value.strip() for name, value in (f.split(":", 1) for f in fields)}
        while len(body) < int(headers.get("content-length", 0)):
            body += connection.recv(1 << 16)
        requests.append((*line.split()[:2], headers, body))
        status, text = ("403 Forbidden", f"<Error><Code>{code}</Code></Error>")
        if not line.startswith("GET"):
            status, text = "200 OK", ""
        connection.sendall(
            f"HTTP/1.1 {status}\r\nContent-Length: {len(text)}\r\n\r\n{text}".encode()
        )

    endpoint = f"http://{LOOPBACK}:{cluster.serve(Liar, answer).port}"
    daemon = cluster.start(
        f"s3://bucket/ci?endpoint={endpoint}", env={"HOME": cluster.folder} | env
    )
    publish(daemon, kernels.slow(2), raw=True)
    return daemon, requests


def test_s3_gets_the_headers_that_aws_requires(cluster):
    daemon, requests = start_with_s3(cluster, KEY | {"AWS_SESSION_TOKEN": "token"})
    assert (remote(daemon)["uploads"], remote(daemon)["errors"]) == (1, 0)
    for method, path, headers, body in requests:
        assert re.fullmatch(r"/bucket/ci/default/[0-9a-f]{64}(\.lease)?", path)
        assert headers["x-amz-content-sha256"] == hashlib.sha256(body).hexdigest()
        assert headers["x-amz-security-token"] == "token"
        assert "x-amz-content-sha256;x-amz-date;x-amz-security-token," in headers["authorization"]
        assert ("if-none-match" in headers) == (method == "PUT" and path.endswith(".lease"))


@pytest.mark.parametrize(
    ("env", "scope"),
    [
        ({}, "DEFAULT/*/us-east-1"),
        ({"AWS_PROFILE": "ci"}, "OFCI/*/eu-north-1"),
        (KEY | {"AWS_PROFILE": "ci", "AWS_REGION": "sa-east-1"}, "FROMVARIABLE/*/sa-east-1"),
    ],
)
def test_s3_finds_its_key_where_aws_tools_do(cluster, env, scope):
    (aws := cluster.folder / ".aws").mkdir()
    (aws / "credentials").write_bytes(
        b"\xef\xbb\xbf[default]\r\naws_access_key_id=DEFAULT\r\naws_secret_access_key = a\r\n"
        b"# CI\r\n[ci]\r\naws_access_key_id = OFCI\r\naws_secret_access_key = b\r\n"
        b"aws_session_token = " + b"t" * 3000
    )
    (aws / "config").write_text("[profile ci]\ns3 =\n  use_dualstack = no\nregion = eu-north-1\n")
    _, ((_, _, headers, _), *_) = start_with_s3(cluster, env)
    assert f"Credential={scope}/s3/" in re.sub(r"/\d{8}/", "/*/", headers["authorization"])
    assert len(headers.get("x-amz-security-token", "")) == 3000 * ("OFCI" in scope)


def test_s3_names_a_bad_key_at_once(cluster):
    daemon, _ = start_with_s3(cluster, KEY, "ExpiredToken")
    assert remote(daemon)["last_error"] == "S3 refused GET with ExpiredToken"
    assert (remote(daemon)["errors"], remote(daemon)["available"]) == (1, False)
