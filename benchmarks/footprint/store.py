"""A server with a thread for each connection: `store.py HOST PORT`.

A POST stores a JSON document as Python objects, and gets back the one that it replaces.
"""

import json
import sys
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer

documents: dict[str, object] = {}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        reply = json.dumps(documents.get(self.path)).encode()
        documents[self.path] = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.send_response_only(200)
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)


ThreadingTCPServer.request_queue_size = 128
ThreadingTCPServer((sys.argv[1], int(sys.argv[2])), Handler).serve_forever()
