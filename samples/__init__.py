"""Small pictures to try things on. CREDITS.md says whose they are."""

from pathlib import Path

SAMPLES = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.jpg"))}
SAMPLE_STYLES = {f"sample:{path.stem}": path for path in sorted(Path(__file__).parent.glob("*.safetensors"))}
