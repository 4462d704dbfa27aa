"""An OpenID provider on loopback, which signs in whoever comes as one account."""

import base64
import json
import secrets
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode

from joserfc import jwt
from joserfc.jwk import RSAKey

CLIENT, SECRET = "the-space", "its-secret"


class Provider(ThreadingHTTPServer):
    account, lifetime = "someone", 8 * 3600

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.nonces = f"http://127.0.0.1:{self.server_port}", {}
        self.key = RSAKey.generate_key(auto_kid=True)
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def tokens(self, code):
        now, name = int(time.time()), self.account
        claims = {"iss": self.url, "aud": CLIENT, "iat": now, "exp": now + 3600, "nonce": self.nonces.pop(code)}
        claims |= {"sub": "1", "name": "A full name", "preferred_username": name, "profile": "", "picture": ""}
        identity = jwt.encode({"alg": "RS256", "kid": self.key.kid}, claims, self.key)
        access = {"access_token": "hf_oauth", "token_type": "bearer", "scope": "openid profile"}
        return access | {"expires_in": self.lifetime, "id_token": identity}


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def reply(self, body, status=200, **headers):
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def do_GET(self):
        (path, _, query), provider = self.path.partition("?"), self.server
        if path == "/authorize":
            asked, code = dict(parse_qsl(query)), secrets.token_hex()
            provider.nonces[code] = asked["nonce"]
            self.reply(
                {}, 302, Location=f"{asked['redirect_uri']}&{urlencode({'code': code, 'state': asked['state']})}"
            )
        elif path == "/keys":
            self.reply({"keys": [provider.key.as_dict(private=False)]})
        else:
            paths = {"issuer": "", "authorization_endpoint": "/authorize", "token_endpoint": "/", "jwks_uri": "/keys"}
            self.reply({name: provider.url + path for name, path in paths.items()})

    def do_POST(self):
        sent = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        if self.headers["Authorization"] != "Basic " + base64.b64encode(f"{CLIENT}:{SECRET}".encode()).decode():
            return self.reply({"error": "invalid_client"}, 401)
        self.reply(self.server.tokens(sent["code"]))
