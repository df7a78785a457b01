import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import numpy as np
import pytest
from huggingface_hub import constants, hf_hub_url


class FakeHub(ThreadingHTTPServer):
    """As much of the Hub's API as finds and downloads the files of one repository."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), HubHandler)
        self.files = {}
        self.downloaded = []

    @property
    def commit(self):
        return hashlib.sha1(repr(self.files).encode()).hexdigest()

    def stop(self):
        self.shutdown()
        self.server_close()


class HubHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, path = self.server, urlsplit(self.path).path
        name = path.removeprefix(f"/org/tiny/resolve/{hub.commit}/")
        if path == "/api/models/org/tiny":
            self.answer(200, json.dumps({"id": "org/tiny", "sha": hub.commit}).encode())
        elif path == f"/api/models/org/tiny/tree/{hub.commit}":
            tree = [
                {"type": "file", "path": p, "size": len(b), "oid": hashlib.sha1(b).hexdigest()}
                for p, b in hub.files.items()
            ]
            self.answer(200, json.dumps(tree).encode())
        elif name in hub.files:
            if self.command == "GET":
                hub.downloaded.append(name)
            self.answer(200, hub.files[name])
        else:
            self.answer(404, b"{}")

    do_HEAD = do_GET

    def answer(self, status, body):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", hashlib.sha1(body).hexdigest())
        self.send_header("X-Repo-Commit", self.server.commit)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("EVALUATOR_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def hub(cache, tmp_path, monkeypatch):
    server = FakeHub()
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}"
    # The client derives the second from the first when it is imported, so both need replacing.
    files = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, url)
    monkeypatch.setattr(constants, "ENDPOINT", url)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", files)
    assert hf_hub_url("org/tiny", "file").startswith(url)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    yield server
    server.stop()


@pytest.fixture
def local_extra():
    pytest.importorskip("gguf")
    pytest.importorskip("xllamacpp")


class TinyLlama:
    """A made-up model of one layer, with four query heads and two key heads of size 16."""

    def __init__(self):
        self.config = {
            "model_type": "llama",
            "vocab_size": 6,
            "hidden_size": 64,
            "intermediate_size": 48,
            "num_hidden_layers": 1,
            "num_attention_heads": 4,
            "num_key_value_heads": 2,
            "max_position_embeddings": 128,
            "rms_norm_eps": 1e-5,
            "rope_theta": 5000,
        }
        steps = [{"type": "Digits", "individual_digits": True}, {"type": "ByteLevel"}]
        self.tokenizer = {
            "added_tokens": [{"id": 4, "content": "<end>", "special": True}],
            "pre_tokenizer": {"type": "Sequence", "pretokenizers": steps},
            "model": {
                "type": "BPE",
                "vocab": {"a": 0, "b": 1, "ab": 2, "c": 3},
                "merges": [["a", "b"]],
            },
        }
        self.tokenizer_config = {"eos_token": "<end>", "chat_template": "{{ messages }}"}
        shapes = {
            "model.embed_tokens.weight": (6, 64),
            "model.norm.weight": (64,),
            "model.layers.0.self_attn.q_proj.weight": (64, 64),
            "model.layers.0.self_attn.k_proj.weight": (32, 64),
            "model.layers.0.self_attn.v_proj.weight": (32, 64),
            "model.layers.0.mlp.down_proj.weight": (64, 48),
        }
        random = np.random.default_rng(0)
        # Multiples of 1/64 below 1 are exact in bfloat16.
        self.tensors = {name: random.integers(-63, 64, size) / 64 for name, size in shapes.items()}

    def files(self):
        header, data = {"__metadata__": {}}, b""
        for name, values in self.tensors.items():
            bfloat16 = values.astype("<f4").view("<u2")[..., 1::2].tobytes()
            offsets = [len(data), len(data) + len(bfloat16)]
            header[name] = {"dtype": "BF16", "shape": values.shape, "data_offsets": offsets}
            data += bfloat16
        head = json.dumps(header).encode()
        return {
            "config.json": json.dumps(self.config).encode(),
            "tokenizer.json": json.dumps(self.tokenizer).encode(),
            "tokenizer_config.json": json.dumps(self.tokenizer_config).encode(),
            "model.safetensors": len(head).to_bytes(8, "little") + head + data,
        }


@pytest.fixture
def llama(local_extra):
    return TinyLlama()
