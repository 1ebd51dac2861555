"""Running the real Claude Code against a scripted stand-in for the Messages API, on loopback."""

import json
import os
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def stream(block, stop_reason):
    """One reply with one content block, as server-sent events."""
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": "msg", "type": "message", "role": "assistant", "model": "mock", "content": [], "usage": usage}
    if block["type"] == "text":
        start, delta = {**block, "text": ""}, {"type": "text_delta", "text": block["text"]}
    else:
        start, delta = {**block, "input": {}}, {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
    events = [
        {"type": "message_start", "message": message},
        {"type": "content_block_start", "index": 0, "content_block": start},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": usage},
        {"type": "message_stop"},
    ]
    return "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events).encode()


def session(claude, project, home, prompt, calls, *flags):
    """Have the "model" make each (tool, input) call in turn. Returns the bodies of the requests that it received."""
    requests, pending = [], list(calls)

    class Model(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            reply = stream({"type": "text", "text": "Done."}, "end_turn")
            if body.get("tools") and body.get("stream"):
                requests.append(body)
                if pending:
                    name, arguments = pending.pop(0)
                    call = {"type": "tool_use", "id": f"toolu_{len(requests)}", "name": name, "input": arguments}
                    reply = stream(call, "tool_use")
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            self.wfile.write(reply)

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Model) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        home.mkdir(exist_ok=True)
        passed_on = ("PATH", "XDG_DATA_HOME", "AQE_PYTHON", "SSL_CERT_FILE")
        env = {
            **{name: value for name, value in os.environ.items() if name in passed_on or name.startswith("HF_HUB_")},
            "HOME": str(home),
            "HF_HOME": os.environ.get("HF_HOME", os.path.expanduser("~/.cache/huggingface")),  # noqa: PTH111
            "ANTHROPIC_BASE_URL": f"http://127.0.0.1:{server.server_port}",
            "ANTHROPIC_API_KEY": "not-a-key",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }
        allowed = ",".join({name for name, _ in calls} | {"Read"})
        try:
            finished = subprocess.run(
                [claude, "-p", prompt, "--allowedTools", allowed, "--permission-mode", "acceptEdits", *flags],
                cwd=project,
                env=env,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                encoding="utf-8",
                timeout=240,
            )
        finally:
            server.shutdown()
    assert finished.returncode == 0 and not pending, finished.stdout + finished.stderr
    return requests
