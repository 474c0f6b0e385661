"""Whom the console answers, over real sockets."""

import http.client
import re
import shutil
import socket
import ssl
import subprocess
import sys
from urllib.parse import urlsplit

import pytest

from console.common import console, roster_of
from fleetfoot_tools.cli.main import main
from fleetfoot_tools.console.access import Access, load_tls
from fleetfoot_tools.console.server import PAGE

UPGRADE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "AAAAAAAAAAAAAAAAAAAAAA==",
}


@pytest.fixture(scope="module")
def link():
    with console(roster_of()) as url:
        yield urlsplit(url)


def get(link, path, tls=None, **headers):
    connection = (
        http.client.HTTPSConnection(link.netloc, context=tls, timeout=60)
        if tls
        else http.client.HTTPConnection(link.netloc, timeout=60)
    )
    try:
        connection.request("GET", path, headers=headers)
        return connection.getresponse()
    finally:
        connection.close()


def test_by_default_it_is_on_loopback_with_a_new_token_each_time(link):
    assert (link.scheme, link.hostname) == ("http", "127.0.0.1")
    assert len(link.path) > 32
    assert Access().token != Access().token
    assert get(link, link.path).status == 200
    assert get(link, link.path.rstrip("/")).headers["Location"] == link.path


@pytest.mark.parametrize("path", ["/", "/main.js", "/wrong/", "/wrong/control", "/%C3%A9/", "//"])
def test_nothing_is_served_without_the_token(link, path):
    assert get(link, path, Origin=f"http://{link.netloc}", **UPGRADE).status == 403
    assert get(link, path).status == 403


@pytest.mark.parametrize("line", ["control", "data"])
def test_a_socket_opens_only_for_the_consoles_own_page(link, line):
    path = link.path + line
    assert get(link, path, Origin=f"http://{link.netloc}", **UPGRADE).status == 101
    assert get(link, path, **UPGRADE).status == 403
    for origin in ("http://elsewhere.example", "null", "http://127.0.0.1:1"):
        assert get(link, path, Origin=origin, **UPGRADE).status == 403


def test_another_name_for_this_computer_is_refused_but_a_tunnel_is_not(link):
    for host, status in {"elsewhere.example": 403, "localhost:9000": 200, "[::1]": 200}.items():
        assert get(link, link.path, Host=host, Origin=f"http://{host}").status == status


def test_only_the_pages_files_are_served_and_under_a_strict_policy(link):
    for name in ("../server.py", "..%2Fserver.py", "missing.js"):
        assert get(link, link.path + name).status == 404
    script = get(link, link.path + "main.js")
    policy = script.headers["Content-Security-Policy"]
    assert script.headers["Content-Type"] == "text/javascript"
    assert policy.startswith("default-src 'none'")
    assert "frame-ancestors 'none'" in policy
    assert "unsafe" not in policy


def test_the_page_needs_nothing_from_the_internet():
    addresses = {
        url for file in PAGE.iterdir() for url in re.findall(r"\w+://[^\"]+", file.read_text())
    }
    assert addresses == {"http://www.w3.org/2000/svg"}


def test_a_tablet_is_served_over_tls(tmp_path, missing):
    if not shutil.which("openssl"):
        missing("this needs openssl")
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    making = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=console"
    names = ["-addext", "subjectAltName=IP:127.0.0.1,DNS:desk.example"]
    subprocess.run(
        ["openssl", *making.split(), *names, "-out", cert, "-keyout", key],
        check=True,
        capture_output=True,
    )
    trust = ssl.create_default_context(cafile=cert)
    with console(roster_of(), Access("127.0.0.1:0", "desk.example", load_tls(cert, key))) as url:
        named = urlsplit(url)
        link = named._replace(netloc=f"127.0.0.1:{named.port}")
        own = {"Host": named.netloc, "Origin": f"https://desk.example:{named.port}"}
        assert named.scheme == "https"
        assert get(link, link.path + "control", trust, **own, **UPGRADE).status == 101
        with pytest.raises((ConnectionError, http.client.HTTPException)):
            get(link, link.path)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--listen 0.0.0.0:0", "only over TLS"),
        ("--listen [::]:0", "only over TLS"),
        ("--listen 7450", "HOST:PORT"),
        ("--cert missing.pem", "missing.pem: No such file"),
        (f"--cert {__file__}", "PEM certificate"),
        ("--cert-key key.pem", "needs --cert"),
        ("--key missing.key", "missing.key"),
    ],
)
def test_bad_options_get_one_line(options, cause, capsys):
    assert main(["console", *options.split(" ", 1)]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line


def test_a_taken_port_gets_one_line_and_the_console_needs_nothing_of_linux(start_robot):
    lacking = "fcntl=None, uvloop=None, numpy=None, numba=None, termios=None"
    script = f"import sys, runpy, subprocess; sys.modules.update({lacking}); "
    script += "runpy.run_module('fleetfoot_tools', run_name='__main__')"
    with socket.create_server(("127.0.0.1", 0)) as taken:
        listen = f"127.0.0.1:{taken.getsockname()[1]}"
        command = [sys.executable, "-c", script, "console", "--listen", listen]
        done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == 2
    (line,) = done.stderr.splitlines()
    assert f"Cannot listen on {listen}" in line
