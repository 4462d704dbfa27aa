"""A Hub on loopback that speaks the routes which `huggingface_hub` calls for this project."""

import base64
import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

TOKEN, ACCOUNT = "hf_right", "owner"
REPO = r"(?P<repo>[^/]+/[^/]+)"


def is_large(path):
    return path.endswith((".safetensors", ".onnx", ".jpg", ".parquet"))


def oid(path, content):
    if is_large(path):
        return hashlib.sha256(content).hexdigest()
    return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repos, self.blobs, self.variables, self.buckets = {}, {}, {}, {}  # a repo is a list of commits
        self.runtime, self.items, self.collections = {"stage": "RUNNING"}, [], 0
        self.changes, self.cut_downloads = [], False
        self.asked_who, self.failing = 0, None  # a status with which to answer everything
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def commit(self, repo, files):
        self.repos.setdefault(repo, []).append(
            (hashlib.sha1(repr((repo, len(self.changes))).encode()).hexdigest(), files)
        )
        self.changes.append(f"commit {repo}")

    def at(self, repo, revision):
        commits = self.repos[repo]
        return commits[-1] if revision in (None, "main") else next((c for c in commits if c[0] == revision), None)


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def reply(self, body, status=200, **headers):
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content_Length": len(content), "Content_Type": "application/json", **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        if self.command != "HEAD":
            cut = self.server.cut_downloads and self.path.endswith(".safetensors")
            self.wfile.write(content[:0] if cut else content)

    def handle_any(self):
        path = self.path.partition("?")[0]
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.asked_who += "whoami" in path
        if self.server.failing:
            return self.reply({"error": "Not now"}, self.server.failing)
        public = path.startswith("/lfs/") or (self.command in ("GET", "HEAD") and "whoami" not in path)
        if not public and self.headers.get("Authorization") != f"Bearer {TOKEN}":
            return self.reply({"error": "Invalid credentials in Authorization header"}, 401)
        for pattern, action in ROUTES.items():
            if match := re.fullmatch(pattern, f"{self.command} {path}"):
                found = match.groupdict()
                if "repo" in found and found["repo"] not in self.server.repos:
                    return self.reply({"error": "Repository not found"}, 404, X_Error_Code="RepoNotFound")
                if "rev" in found and not self.server.at(found["repo"], found["rev"]):
                    return self.reply({"error": "Revision not found"}, 404, X_Error_Code="RevisionNotFound")
                return action(self, self.server, **found)
        self.reply({"error": f"no route for {self.command} {path}"}, 404)

    do_GET = do_HEAD = do_POST = do_PUT = handle_any

    @property
    def sent(self):
        return json.loads(self.body)

    def create(self, hub):
        repo = f"{self.sent['organization']}/{self.sent['name']}"
        exists = repo in hub.repos
        if not exists:
            hub.commit(repo, {})
            if "hardware" in self.sent:
                hub.runtime["hardware"] = {"requested": self.sent["hardware"]}
        self.reply({"url": f"{hub.url}/{'spaces/' * (self.sent.get('type') == 'space')}{repo}"}, 409 if exists else 200)

    def info(self, hub, repo, rev):
        sha, files = hub.at(repo, rev)
        self.reply({"id": repo, "sha": sha, "siblings": [{"rfilename": path} for path in files]})

    def tree(self, hub, repo, rev):
        files = hub.at(repo, rev)[1]
        self.reply([{"type": "file", "path": p, "size": len(c), "oid": oid(p, c)} for p, c in files.items()])

    def resolve(self, hub, repo, rev, path):
        sha, files = hub.at(repo, rev)
        self.reply(files[path], ETag=f'"{oid(path, files[path])}"', X_Repo_Commit=sha)

    def preupload(self, hub, repo, rev):
        files = hub.at(repo, rev)[1]
        answers = [
            {"path": p, "uploadMode": "lfs" if is_large(p) else "regular", "shouldIgnore": False}
            | ({"oid": oid(p, files[p])} if p in files else {})
            for p in (file["path"] for file in self.sent["files"])
        ]
        self.reply({"files": answers})

    def batch(self, hub, repo):
        def answer(blob):
            return blob if blob["oid"] in hub.blobs else blob | {"actions": {"upload": {"href": f"{hub.url}/lfs/put"}}}

        self.reply({"transfer": "basic", "objects": [answer(blob) for blob in self.sent["objects"]]})

    def put_blob(self, hub):
        hub.blobs[hashlib.sha256(self.body).hexdigest()] = self.body
        self.reply({})

    def commit(self, hub, repo, rev):
        files = dict(hub.at(repo, rev)[1])
        for line in map(json.loads, self.body.splitlines()):
            kind, value = line["key"], line["value"]
            if kind == "deletedFile":
                del files[value["path"]]
            elif kind != "header":
                files[value["path"]] = (
                    hub.blobs[value["oid"]] if kind == "lfsFile" else base64.b64decode(value["content"])
                )
        hub.commit(repo, files)
        sha = hub.at(repo, None)[0]
        self.reply({"commitUrl": f"{hub.url}/{repo}/commit/{sha}", "commitOid": sha})

    def collection(self, hub, status=200):
        items = [{"_id": str(n), "id": item, "type": "model", "position": n} for n, item in enumerate(hub.items)]
        fixed = {"title": "", "owner": ACCOUNT, "position": 0, "private": False, "theme": "", "upvotes": 0}
        self.reply(fixed | {"slug": "owner/zoo-1", "items": items, "lastUpdated": "2027-01-01T00:00:00.000Z"}, status)

    def create_collection(self, hub):
        status, hub.collections = 409 if hub.collections else 200, 1
        self.collection(hub, status)

    def add_item(self, hub):
        hub.items.append(self.sent["item"]["id"])
        hub.changes.append("item")
        self.collection(hub)

    def create_bucket(self, hub, bucket):
        hub.buckets[bucket] = self.sent
        hub.changes.append("bucket")
        self.reply({"url": f"{hub.url}/buckets/{bucket}"})

    def bucket(self, hub, bucket):
        private = hub.buckets[bucket]["visibility"] == "private"
        self.reply(
            {"id": bucket, "private": private, "createdAt": "2027-01-01T00:00:00.000Z", "size": 0, "totalFiles": 0}
        )

    def set_volumes(self, hub, repo):
        hub.runtime |= self.sent
        hub.changes.append("volumes")
        self.reply({})

    def variables(self, hub, repo):
        if self.body:
            hub.variables[self.sent["key"]] = {"value": self.sent["value"]}
            hub.changes.append("variable")
        self.reply(hub.variables)


ROUTES = {
    "GET /api/whoami-v2": lambda h, hub: h.reply({"name": ACCOUNT}),
    "POST /api/repos/create": Handler.create,
    "POST /api/validate-yaml": lambda h, hub: h.reply({}),
    "POST /api/collections": Handler.create_collection,
    "GET /api/collections/owner/zoo-1": Handler.collection,
    "POST /api/collections/owner/zoo-1/items": Handler.add_item,
    "POST /api/buckets/(?P<bucket>.+)": Handler.create_bucket,
    "GET /api/buckets/(?P<bucket>.+)": Handler.bucket,
    f"GET /api/spaces/{REPO}/runtime": lambda h, hub, repo: h.reply(hub.runtime),
    f"PUT /api/spaces/{REPO}/volumes": Handler.set_volumes,
    f"(?:GET|POST) /api/spaces/{REPO}/variables": Handler.variables,
    rf"GET /api/\w+/{REPO}(?:/revision/(?P<rev>\w+))?": Handler.info,
    rf"GET /api/\w+/{REPO}/tree/(?P<rev>\w+)": Handler.tree,
    rf"POST /api/\w+/{REPO}/preupload/(?P<rev>\w+)": Handler.preupload,
    rf"POST /api/\w+/{REPO}/commit/(?P<rev>\w+)": Handler.commit,
    rf"POST (?:/spaces)?/{REPO}\.git/info/lfs/objects/batch": Handler.batch,
    "PUT /lfs/put": Handler.put_blob,
    rf"(?:GET|HEAD) (?:/datasets)?/{REPO}/resolve/(?P<rev>\w+)/(?P<path>.+)": Handler.resolve,
}
