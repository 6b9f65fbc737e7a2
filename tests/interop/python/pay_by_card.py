"""Stripe's library signs a paid session's webhook. A stand-in plays Stripe's API.

`serve` prints the stand-in's URL and runs it. `sign SECRET BODY` prints the Stripe-Signature header.
"""

import json
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer

from stripe import WebhookSignature


class Sessions(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["content-length"]))
        body = json.dumps({"id": "cs_1", "url": "http://127.0.0.1/pay"}).encode()
        self.send_response(200)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


if sys.argv[1] == "serve":
    server = HTTPServer(("127.0.0.1", 0), Sessions)
    print(f"http://127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()
else:
    print(WebhookSignature.generate_signature_header(sys.argv[3], sys.argv[2]))
