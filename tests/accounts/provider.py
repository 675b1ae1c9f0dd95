"""A small OpenID Connect provider on loopback, which signs in whoever the test says."""

import base64
import hashlib
import json
import secrets
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

import jwt
from cryptography.hazmat.primitives.asymmetric import rsa

CLIENT_ID, CLIENT_SECRET = "turn-studio", "known to both"


def new_key():
    return rsa.generate_private_key(public_exponent=65537, key_size=2048)


class Provider(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.key, self.codes = f"http://127.0.0.1:{self.server_port}", new_key(), {}
        self.env = {
            "STUDIO_OIDC_ISSUER": self.url,
            "STUDIO_OIDC_CLIENT_ID": CLIENT_ID,
            "STUDIO_OIDC_CLIENT_SECRET": CLIENT_SECRET,
            "STUDIO_OIDC_NAME": "Example ID",
        }
        self.next_is("nobody")
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def next_is(self, sub, signed_with=None, **claims):
        self.claims, self.signer = {"sub": sub} | claims, signed_with or self.key

    def id_token(self):
        now = int(time.time())
        claims = {"iss": self.url, "aud": CLIENT_ID, "iat": now, "exp": now + 60}
        claims |= {"jti": secrets.token_hex(8)} | self.claims
        return jwt.encode(claims, self.signer, "RS256", {"kid": "first"})


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        provider, address = self.server, urlsplit(self.path)
        if address.path == "/authorize":
            asked, code = dict(parse_qsl(address.query)), secrets.token_hex(8)
            provider.codes[code] = asked
            back = f"{asked['redirect_uri']}?{urlencode({'code': code, 'state': asked['state']})}"
            self.answer({}, 302, Location=back)
        elif address.path == "/keys":
            key = jwt.algorithms.RSAAlgorithm.to_jwk(provider.key.public_key(), as_dict=True)
            self.answer({"keys": [key | {"kid": "first", "alg": "RS256"}]})
        else:
            self.answer(
                {
                    "issuer": provider.url,
                    "authorization_endpoint": f"{provider.url}/authorize",
                    "token_endpoint": f"{provider.url}/token",
                    "jwks_uri": f"{provider.url}/keys",
                }
            )

    def do_POST(self):
        sent = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        asked = self.server.codes.pop(sent["code"], {})
        proof = base64.urlsafe_b64encode(hashlib.sha256(sent["code_verifier"].encode()).digest())
        given = sent["client_secret"], sent["redirect_uri"], proof.decode().rstrip("=")
        if given == (CLIENT_SECRET, asked.get("redirect_uri"), asked.get("code_challenge")):
            self.answer({"access_token": "unused", "id_token": self.server.id_token()})
        else:
            self.answer({"error": "invalid_grant"}, 400)

    def answer(self, value, status=200, **headers):
        self.send_response(status)
        for header in ({"Content-Type": "application/json"} | headers).items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(json.dumps(value).encode())

    def log_message(self, *_):
        pass
