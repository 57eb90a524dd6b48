import asyncio
import base64
import hmac
import json
import os
import re
import shutil
import ssl
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from queue import SimpleQueue

import pytest

from service.webhooks.addresses import is_public
from service.webhooks.sending import UndeliveredError, post, tls_context
from tests.api.samples import ROWS, TABLE, line_job, problem
from tests.serving import MODELPICK, environment

KEY = b"twenty-four secret bytes"
SECRET = f"whsec_{base64.b64encode(KEY).decode()}"


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.1", "0.0.0.0", "10.1.2.3", "172.16.0.1", "192.168.0.1", "169.254.1.1"),
        *("100.64.0.1", "224.0.0.1", "255.255.255.255", "::", "::1", "fe80::1%eth0", "fd00::1"),
        *("fec0::1", "ff0e::1", "::ffff:127.0.0.1", "::10.0.0.1", "64:ff9b::10.0.0.1"),
        *("2002:c0a8:1::", "2001::1"),
    ],
)
def test_an_address_that_leads_inward_is_not_public(address):
    assert not is_public(address)


@pytest.mark.parametrize(
    "address", ["8.8.8.8", "2606:4700::1", "::ffff:8.8.8.8", "64:ff9b::808:808"]
)
def test_an_ordinary_address_is_public(address):
    assert is_public(address)


@pytest.fixture
def receiver():
    """Answers with its `statuses` in turn, then 204, and queues what it `received`."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            server.received.put((self.path, self.headers, body))
            self.send_response(server.statuses.pop(0) if server.statuses else 204)
            self.send_header("Location", "/elsewhere")
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.received, server.statuses = SimpleQueue(), []
        server.host = f"localhost:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_a_name_is_judged_by_the_address_that_it_leads_to(receiver):
    url = f"http://{receiver.host}/hook"
    with pytest.raises(UndeliveredError, match="no public address"):
        asyncio.run(post(url, {}, b"{}", allow_private=False))
    assert receiver.received.empty()
    asyncio.run(post(url, {}, b"{}", allow_private=True))
    assert receiver.received.get_nowait()[1]["Host"] == receiver.host


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl makes the certificate.")
def test_tls_is_checked_against_the_url_s_name(receiver, tmp_path, monkeypatch):
    pem = tmp_path / "localhost.pem"
    request = ["openssl", "req", "-x509", "-nodes", "-newkey", "ed25519", "-subj", "/CN=localhost"]
    files = ["-keyout", pem, "-out", pem]
    subprocess.run([*request, "-addext", "subjectAltName=DNS:localhost", *files], check=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem)
    receiver.socket = context.wrap_socket(receiver.socket, server_side=True)
    monkeypatch.setenv("SSL_CERT_FILE", str(pem))
    tls_context.cache_clear()

    by_address = f"https://127.0.0.1:{receiver.server_port}/"
    with pytest.raises(UndeliveredError):
        asyncio.run(post(by_address, {}, b"{}", allow_private=True))
    asyncio.run(post(f"https://{receiver.host}/", {}, b"{}", allow_private=True))
    assert receiver.received.qsize() == 1


@pytest.mark.parametrize("host", ["localhost", "127.0.0.1", "2130706433", "[::ffff:127.0.0.1]"])
def test_a_plainly_private_webhook_is_refused_before_the_202(client, receiver, host):
    webhook = {"url": f"http://{host}:{receiver.server_port}/", "secret": SECRET}
    answer = client.post("/v1/jobs", json=line_job(data=ROWS, webhook=webhook))
    assert problem(answer, 422) == "private_webhook"


@pytest.mark.parametrize(("user", "secret"), [("", "whsec_"), ("", "sécret"), ("a:b@", SECRET)])
def test_an_unusable_secret_or_a_password_in_the_url_is_refused(guarded, receiver, user, secret):
    webhook = {"url": f"http://{user}{receiver.host}/", "secret": secret}
    answer = guarded.post("/v1/jobs", json=line_job(data=ROWS, webhook=webhook))
    assert problem(answer, 422) == "invalid_webhook"
    assert answer.json()["errors"][0]["pointer"] == ("/webhook/url" if user else "/webhook/secret")


def test_a_webhook_is_signed_and_retried_but_never_redirected(guarded, guarded_folder, receiver):
    receiver.statuses += [500, 307]
    webhook = {"url": f"http://{receiver.host}/hook?token=hidden", "secret": SECRET}
    job = guarded.succeed(TABLE, **line_job(webhook=webhook))
    assert job["spec"]["webhook"] == {"url": webhook["url"]}

    calls = [receiver.received.get(timeout=120) for _ in range(3)]
    assert len({headers["webhook-id"] for _, headers, _ in calls}) == 1
    for path, headers, body in calls:
        signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
        signature = base64.b64encode(hmac.digest(KEY, signed, "sha256")).decode()
        assert (path, headers["webhook-signature"]) == ("/hook?token=hidden", f"v1,{signature}")
        event = json.loads(body)
        assert (event["type"], event["data"]["id"]) == ("job.succeeded", job["id"])
        assert event["data"]["result"]["selected"] == job["result"]["selected"]
    log = (guarded_folder / "data.log").read_text()
    assert "webhook not delivered" in log
    assert SECRET not in log and "token=hidden" not in log


def test_a_receiver_that_always_fails_is_given_up(guarded, receiver):
    def abandoned():
        return re.findall(r'outcome="abandoned".*', guarded.get("/metrics").text)

    before, deadline = abandoned(), time.monotonic() + 120
    receiver.statuses += [503] * 10
    guarded.succeed(TABLE, **line_job(webhook={"url": f"http://{receiver.host}/"}))
    while abandoned() == before:
        assert time.monotonic() < deadline
        time.sleep(0.1)
    assert receiver.received.qsize() == 3


@pytest.mark.parametrize("status", [204, 500])
def test_a_private_run_makes_one_attempt_before_it_ends(receiver, tmp_path, status):
    receiver.statuses.append(status)
    spec = line_job(webhook={"url": f"http://{receiver.host}/"})
    (tmp_path / "spec.json").write_text(json.dumps(spec))
    (tmp_path / "t.csv").write_bytes(TABLE)
    done = subprocess.run(
        [MODELPICK, "run", "t.csv", "--spec=spec.json"],
        cwd=tmp_path,
        env=environment(webhook_allow_private=True, webhook_backoff_seconds=600),
        capture_output=True,
        check=True,
    )
    assert json.loads(receiver.received.get_nowait()[2])["type"] == "job.succeeded"
    assert (b"not delivered" in done.stderr) == (status == 500)


def test_the_example_receiver_accepts_the_signature(guarded):
    command = [sys.executable, Path(__file__).parents[2] / "examples" / "webhook_receiver.py", "0"]
    variables = os.environ | {"WEBHOOK_SECRET": SECRET}
    with subprocess.Popen(command, env=variables, stdout=subprocess.PIPE, text=True) as example:
        watchdog = threading.Timer(60, example.kill)
        watchdog.start()
        try:
            webhook = {"url": example.stdout.readline().strip(), "secret": SECRET}
            job = guarded.succeed(TABLE, **line_job(webhook=webhook))
            assert example.stdout.readline().split() == ["job.succeeded", job["id"]]
        finally:
            watchdog.cancel()
            example.kill()
