"""Debian's nginx on loopback, with deploy/nginx.conf and a certificate of its own."""

import shutil
import ssl
import subprocess
from contextlib import contextmanager

import pytest

from tests.deployment.shells import with_addresses
from tests.docs.pages import ROOT
from tests.services import eventually

HOST = "127.0.0.2"  # not one of the loopback names that a studio answers to anyway
MAIN = """
daemon off; master_process off; pid nginx.pid;
events {}
http {
    access_log off;
    client_body_temp_path body; proxy_temp_path proxy;
    fastcgi_temp_path fastcgi; scgi_temp_path scgi; uwsgi_temp_path uwsgi;
    include studio.conf;
}
"""


@contextmanager
def tls_proxy(folder, port, studio_port):
    """Gives a TLS context that trusts it."""
    if not (nginx := shutil.which("nginx") or shutil.which("/usr/sbin/nginx")):
        pytest.skip("nginx is not installed")
    folder.mkdir()
    certify = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem"
        f" -out certificate.pem -subj /CN=tests -addext subjectAltName=IP:{HOST}"
    )
    subprocess.run(certify.split(), cwd=folder, check=True, capture_output=True)
    own = {
        "listen 443": f"listen {HOST}:{port}",
        "127.0.0.1:8000": f"127.0.0.1:{studio_port}",
        "studio.example.com": HOST,
        "/etc/turn-studio": str(folder),
    }
    (folder / "studio.conf").write_text(
        with_addresses((ROOT / "deploy/nginx.conf").read_text(), own)
    )
    (folder / "nginx.conf").write_text(MAIN)
    with subprocess.Popen([nginx, "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as process:
        try:
            eventually(lambda: process.poll() is not None or (folder / "nginx.pid").exists())
            assert process.poll() is None
            yield ssl.create_default_context(cafile=folder / "certificate.pem")
        finally:
            process.terminate()
