"""A mock on loopback that answers as the Hugging Face hub does."""

import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

COMMIT = "c0ffee" + "1" * 34
WEIGHTS = "model.safetensors"


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.answer(self)

    do_GET = do_HEAD

    def reply(self, status, headers, body=b""):
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *_):
        pass


class MockHub:
    """Serves lab/tiny. The weights lie behind a redirect to a second server."""

    def __init__(self, folder):
        self.files = {path.name: path.read_bytes() for path in folder.iterdir()}
        self.requests = []  # (method, path, Authorization)
        self.refusal = None
        self.absence = {"X-Error-Code": "EntryNotFound"}
        self.expired = "no token"
        self.commit = COMMIT
        self.send_weights = lambda request, body: request.reply(200, {}, body)
        self.finished = threading.Event()
        self.servers = []
        self.url, self.file_server_url = self.listen(), self.listen()

    def listen(self):
        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        server.answer = self.answer
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        self.servers.append(server)
        return f"http://127.0.0.1:{server.server_port}"

    def close(self):
        self.finished.set()
        for server in self.servers:
            server.shutdown()
            server.server_close()

    def etag(self, name):
        body = self.files[name]
        if name == WEIGHTS:
            return hashlib.sha256(body).hexdigest()
        git_hash = hashlib.sha256 if len(self.commit) == 64 else hashlib.sha1
        return git_hash(b"blob %d\0" % len(body) + body).hexdigest()

    def answer(self, request):
        self.requests.append((request.command, request.path, request.headers["Authorization"]))
        name = request.path.split("/", 5)[-1]
        if request.path == "/large":
            self.send_weights(request, self.files[WEIGHTS])
        elif request.headers["Authorization"] == self.expired:
            request.reply(401, {"WWW-Authenticate": "Bearer"}, b"Invalid credentials")
        elif self.refusal or not request.path.startswith("/lab/tiny/resolve/"):
            request.reply(*(self.refusal or (401, {"X-Error-Code": "RepoNotFound"})))
        elif name not in self.files:
            request.reply(404, self.absence)
        elif name == WEIGHTS:
            link = {"X-Linked-ETag": f'"{self.etag(name)}"', "X-Linked-Size": len(self.files[name])}
            request.reply(302, link | {"Location": f"{self.file_server_url}/large"})
        else:
            headers = {"ETag": f'W/"{self.etag(name)}"', "X-Repo-Commit": self.commit}
            request.reply(200, headers, self.files[name])

    def fetched(self):
        paths = {path for method, path, _ in self.requests if method == "GET"}
        return {WEIGHTS if path == "/large" else path.split("/", 5)[-1] for path in paths}

    def sent_weights(self):
        return ("GET", "/large") in [request[:2] for request in self.requests]

    def stall(self, request, body):
        request.reply(200, {"Content-Length": len(body)})
        self.finished.wait()
