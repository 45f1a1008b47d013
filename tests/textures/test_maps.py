import pytest
import torch

from ot_style import core
from tests.pictures import exactly, left_half, likeness, psnr, sample

HOLE = torch.nn.functional.pad(torch.ones(1, 40, 40), (44, 44, 44, 44))
# How many textures a job takes, how it is solved, and how it is rendered.
JOBS = {
    "morph": (2, {}, lambda matching: core.blend(matching, 0.7)),
    "kept layout": (2, {"path": "a_layout"}, lambda matching: core.blend(matching, 0.7)),
    "transition": (2, {"size": (100, 200)}, lambda matching: core.blend(matching, left_half(100, 200))),
    "mixture": (3, {"weights": [1, 2, 3]}, core.blend_many),
    "tile": (1, {"size": (170, 150), "wrap": "both"}, core.blend_many),
    "hole": (1, {"mask": HOLE}, core.blend_many),
}


def flipped(normals):
    return torch.stack([normals[..., 0], 1 - normals[..., 1], normals[..., 2]], -1)


@pytest.mark.sweep
@pytest.mark.parametrize("job", JOBS)
def test_maps_follow_the_colours(a, b, job):
    count, settings, render = JOBS[job]
    textures = [a, b, a.flip(1)][:count]
    matching = core.match_textons(textures, **settings)
    rough = render(core.carry_map(matching, [x.mean(3, keepdim=True) for x in textures]))
    assert rough.std(3).max() < 1e-6 and likeness(rough, render(matching)) > (0.6 if job == "kept layout" else 0.95)

    normals = [sample(f"{name}_normal", 200, wrap=(True, True)) for name in ("cobbles", "weave", "cobbles")][:count]
    normals = [torch.nn.functional.normalize(x * 2 - 1, dim=3) / 2 + 0.5 for x in normals]
    with exactly():
        open_gl, direct_x = (render(core.carry_map(matching, x, "normal")) for x in (normals, [*map(flipped, normals)]))
    assert open_gl.shape == rough.shape and ((open_gl * 2 - 1).norm(dim=3) - 1).abs().max() < 1e-4
    assert psnr(flipped(direct_x), open_gl) > 60


@pytest.mark.sweep
@pytest.mark.parametrize("job", [job for job in JOBS if job != "kept layout"])
def test_maps_keep_their_depth_and_range(a, b, job):
    count, settings, render = JOBS[job]
    textures = [a, b, a.flip(1)][:count]
    matching, heights = core.match_textons(textures, **settings), [x.mean(3, keepdim=True) / 2 + 0.25 for x in textures]
    plain = render(core.carry_map(matching, heights))
    # All of this relief lies within a few levels of 255, and above the range of colours.
    faint = render(core.carry_map(matching, [x / 50 + 1.2 for x in heights]))
    assert psnr((faint - 1.2) * 50, plain) > 35
