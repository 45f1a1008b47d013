"""Prints the tables of docs/benchmarks.md. Run it on an idle machine."""

import argparse
from pathlib import Path

from . import clips, colors, devices, interfaces, latents, peers, scale, styles, textures
from .material import Material

SPEED = {
    "speed": peers.stylizing,
    "peers": peers.run,
    "reuse": peers.reusing,
    "scale": scale.run,
    "materials": textures.speed,
    "clips": clips.speed,
    "films": clips.memory_of_command,
    "videos": clips.memory_in_comfyui,
    "interfaces": interfaces.run,
    "devices": devices.run,
}
QUALITY = {
    "styles": styles.scores,
    "graphic": styles.graphic_scores,
    "portraits": styles.portrait_scores,
    "baselines": styles.other_scores,
    "refine": styles.refined_scores,
    "fidelity": styles.fidelity,
    "paper": styles.paper_claims,
    "grades": colors.grades,
    "drift": colors.drift,
    "steadiness": clips.steadiness,
    "keys": clips.still_and_keys,
    "midpoints": textures.midpoints,
    "synthesis": textures.synthesis,
    "rules": textures.rules,
    "path": textures.path,
    "latents": latents.run,
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("material", type=Path, help="the folder of evaluation images, judge and peers")
parser.add_argument(
    "parts", nargs="*", metavar="part", help=f"by default {', '.join(SPEED)}; also {', '.join(QUALITY)}"
)
parser.add_argument("--pictures", type=Path, default=Path("runs/pictures"), help="where judged results are kept")

if __name__ == "__main__":
    options = parser.parse_intermixed_args()
    for part in options.parts or SPEED:
        print(f"\n## {part}", flush=True)
        (SPEED | QUALITY)[part](Material(options.material, options.pictures))
