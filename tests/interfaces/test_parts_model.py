"""How the model that finds parts gets onto a machine, and what happens without it."""

import os
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import torch
from transformers import Dinov2Config, Dinov2Model

from ot_style import core
from ot_style.core.image_files import read_image, write_image
from ot_style.core.parts import has_model, model_file
from tests.pictures import exactly, psnr, sample


@pytest.fixture(scope="module")
def published():
    assert has_model()
    return model_file._on_disk()


@pytest.fixture
def folder(tmp_path, monkeypatch, published):
    """A folder that the user names. The model is loaded anew from it, and anew afterwards."""
    monkeypatch.setenv(model_file.FOLDER_VARIABLE, str(tmp_path))
    core.unload()
    yield tmp_path
    core.unload()


@contextmanager
def hub(data):
    """A stand-in for Hugging Face on this machine: its address, and the requests that it got."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            requests.append(self.command)
            self.send_response(200)
            for name, value in {
                "X-Repo-Commit": model_file.REVISION,
                "ETag": f'"{model_file.SHA256}"',
                "Content-Length": len(data),
            }.items():
                self.send_header(name, value)
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(data if self.path.endswith(model_file.FILE) else bytes(len(data)))

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", requests
        finally:
            server.shutdown()


def command(tmp_path, endpoint):
    """What the command prints and paints on a machine with an empty cache."""
    write_image(content := tmp_path / "content.png", sample("astronaut", 96))
    line = ["stylize", content, content.with_stem("style"), "--brush-size", "4", "-o", tmp_path / "out.png"]
    write_image(line[2], sample("starry_night", 96))
    environment = {name: x for name, x in os.environ.items() if not name.startswith(("HF_", "OT_STYLE"))}
    environment |= {"HF_ENDPOINT": endpoint, "HF_HOME": str(tmp_path / "cache"), "no_proxy": "127.0.0.1"}
    done = subprocess.run(
        [sys.executable, "-P", "-m", "ot_style.cli", *line],
        env=environment,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 0, done.stderr
    return done.stderr, read_image(tmp_path / "out.png")


def painted(tmp_path, **settings):
    content, style = (read_image(tmp_path / f"{name}.png") for name in ("content", "style"))
    return core.stylize(content, style, brush_size=4, **settings)


@pytest.mark.sweep(cases=0)
def test_the_network_gives_the_tokens_of_the_published_model(published, tmp_path):
    Dinov2Config(hidden_size=384, num_attention_heads=6, image_size=518).save_pretrained(tmp_path)
    (tmp_path / model_file.FILE).symlink_to(published)
    pixels = sample("astronaut", 70, 112).movedim(3, 1)
    mean, deviation = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    with exactly(), torch.no_grad():
        theirs = Dinov2Model.from_pretrained(tmp_path)((pixels - mean) / deviation).last_hidden_state
        assert (model_file.parts_model()(pixels) - theirs[:, 1:]).abs().max() < 1e-3 * theirs.abs().max()


@pytest.mark.sweep(cases=0)
def test_the_model_is_downloaded_once(tmp_path, published):
    with hub(published.read_bytes()) as (endpoint, requests):
        printed, result = command(tmp_path, endpoint)
        assert "Downloading facebook/dinov2-small" in printed and "GET" in requests
        requests.clear()
        assert "Downloading" not in command(tmp_path, endpoint)[0] and not requests
    assert psnr(result, painted(tmp_path)) > 45


@pytest.mark.sweep
@pytest.mark.parametrize("answer", ["a refusal", "silence"])
def test_without_a_network_the_whole_picture_is_painted_and_the_way_to_the_model_is_told(tmp_path, answer):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        if answer == "silence":
            closed.listen()
        printed, result = command(tmp_path, f"http://127.0.0.1:{closed.getsockname()[1]}")
    assert printed.count("https://huggingface.co/facebook/dinov2-small") == 1 and "OT_STYLE_DINOV2" in printed
    assert psnr(result, painted(tmp_path, match=0)) > 45


def test_a_named_folder_is_used_and_a_missing_model_can_be_added_to_it(
    folder, published, photo, painting, monkeypatch, caplog
):
    monkeypatch.setattr(model_file, "_downloaded", lambda: None)
    assert not core.gaussian_stats(painting).parts and str(folder) in caplog.text
    (folder / model_file.FILE).symlink_to(published)
    style = core.gaussian_stats(painting)
    assert style.parts
    (folder / model_file.FILE).unlink()
    assert torch.equal(core.stylize(photo, style, brush_size=4), core.stylize(photo, style, brush_size=4, match=0))


def test_a_damaged_file_is_named_and_left_alone(folder, published, photo, painting):
    data = bytearray(published.read_bytes())
    data[-1] ^= 1
    (folder / model_file.FILE).write_bytes(data)
    with pytest.raises(ValueError, match=r"model\.safetensors is damaged.*Delete it"):
        core.stylize(photo, painting)
    assert (folder / model_file.FILE).read_bytes() == data


def test_jobs_without_parts_never_ask_for_the_model(photo, painting, monkeypatch):
    monkeypatch.setattr(model_file, "_on_disk", lambda: pytest.fail("The model was looked for."))
    for settings in ({"match": 0, "brush_size": 8}, {"photographic": True}, {"order": "coarse_to_fine"}):
        assert core.stylize(photo, painting, **settings).shape == photo.shape
