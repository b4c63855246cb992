"""W&B against a stand-in for its server, on loopback."""

import gzip
import http.server
import json
import os
import subprocess
import sys
import threading
import time
from pathlib import Path

import lightning
import psutil
import pytest
import wandb
from running import SPIRAL, rows, start, state, summary, train, wait_for, wandb_runs

LOGGED = [*SPIRAL, "logger=wandb", "logger.timeout_seconds=3", "trainer.log_every=2"]


class Server(http.server.ThreadingHTTPServer):
    status = 200

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.history, self.run = {}, None  # the history by line, as W&B keeps it

    def answer(self, request):
        if "query" not in request:
            part = request.get("files", {}).get("wandb-history.jsonl", {"content": []})
            for line, text in enumerate(part["content"], part.get("offset", 0)):
                self.history[line] = json.loads(text)
            return {"exitcode": None, "limits": {}}
        project = {"name": "driftlab", "entity": {"name": "team"}}
        if "upsertBucket" in request["query"]:
            self.run = (self.run or {}) | {k: v for k, v in request["variables"].items() if v}
        last = [json.dumps(row) for row in self.history.values()][-1:]
        run = self.run and {
            **{"id": "1", "name": self.run.get("name"), "project": project, "config": "{}"},
            **{"historyLineCount": len(self.history), "historyTail": json.dumps(last)},
            **{"logLineCount": 0, "eventsLineCount": 0, "eventsTail": "[]"},
            **{"summaryMetrics": "{}", "wandbConfig": '{"t": 1}'},
        }
        data = {"upsertBucket": {"bucket": run}, "model": project | {"bucket": run}}
        files = (request.get("variables") or {}).get("files") or []
        url = f"http://127.0.0.1:{self.server_port}/upload"
        uploads = [{"name": name, "uploadUrl": url} for name in files]
        data["createRunFiles"] = {"runID": "1", "uploadHeaders": [], "files": uploads}
        return {"data": data | {"viewer": {"id": "1", "entity": "team", "username": "user"}}}


class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = gzip.decompress(body) if self.headers.get("Content-Encoding") == "gzip" else body
        is_up = self.server.status == 200 and self.command == "POST" and body.startswith(b"{")
        reply = json.dumps(self.server.answer(json.loads(body)) if is_up else {}).encode()
        self.send_response(self.server.status)
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    do_PUT = do_POST

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch, tmp_path):
    wandb.teardown()  # it reads the environment once
    with Server() as Outage.server:
        threading.Thread(target=Outage.server.serve_forever, daemon=True).start()
        monkeypatch.setenv("WANDB_BASE_URL", f"http://127.0.0.1:{Outage.server.server_port}")
        monkeypatch.setenv("WANDB_API_KEY", "a" * 40)
        monkeypatch.setenv("WANDB_MODE", "online")
        monkeypatch.setenv("HOME", str(tmp_path))
        yield Outage.server
        wandb.teardown()
        Outage.server.shutdown()


class Outage(lightning.Callback):
    def __init__(self, until=None):
        self.until = until

    def on_train_batch_start(self, trainer, *_):
        if trainer.global_step in (2, self.until):
            self.server.status = 200 if trainer.global_step == self.until else 503


def steps(server):
    return [row["trainer/global_step"] for _, row in sorted(server.history.items())]


def test_its_own_options_reach_it_and_an_outage_on_the_way_loses_no_point(server):
    options = ["+logger.tags=[a,b]", "+logger.group=ours", "+logger.entity=team"]
    outage = "+callbacks.outage={_target_:test_wandb.Outage,until:5}"
    train(*LOGGED, *options, outage, "logger.timeout_seconds=20", "trainer.max_steps=6")
    assert (server.run["tags"], server.run["groupName"]) == (["a", "b"], "ours")
    assert steps(server) == [2, 4, 6]


@pytest.mark.parametrize("status", [503, 401])
def test_with_a_server_that_is_down_or_a_bad_key_the_run_is_offline(status, server, capsys):
    server.status = status
    train(*LOGGED, "trainer.max_steps=4", "run_dir=run")
    assert "wandb sync" in capsys.readouterr().out
    assert summary("run")["step"] == 4 and len(wandb_runs("run")) == 1


def test_a_server_that_stays_down_does_not_hold_the_job(server):
    job = start("train.py", *LOGGED, "trainer.max_steps=300", "run_dir=run")
    wait_for(Path("run/metrics.csv").exists, job)
    server.status = 503
    assert "Traceback" not in job.communicate(timeout=60)[0] and job.returncode == 0
    assert summary("run")["step"] == 300


def test_a_stop_that_also_ends_its_service_still_saves(server):
    job = start("train.py", *LOGGED, "trainer.log_every=1", "run_dir=run")
    wait_for(Path("run/metrics.csv").exists, job)
    for process in [*psutil.Process(job.pid).children(), job]:  # as a scheduler does
        process.terminate()
    assert "Traceback" not in job.communicate(timeout=60)[0] and job.returncode == 143
    assert state("run")["step"] == int(rows("run")[-1]["step"])


def test_an_offline_run_that_was_resumed_syncs_as_one_history(server):
    train(*LOGGED, "logger.offline=true", "trainer.max_steps=4", "run_dir=run")
    time.sleep(1)  # W&B names its folders by the second
    train("resume=run", "trainer.max_steps=8")
    for part in sorted(Path("run/wandb").glob("offline-run-*")):
        subprocess.run([sys.executable, "-m", "wandb", "sync", part], env=os.environ, timeout=60)
    assert steps(server) == [2, 4, 6, 8]
    assert [row["_step"] for _, row in sorted(server.history.items())] == [0, 1, 2, 3]
