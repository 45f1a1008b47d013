"""The ComfyUI nodes: schemas over `core`."""

from comfy_api.latest import ComfyExtension, io

from . import colors, files, materials, motion, numbers, palettes, steering, steps, textures, transfer
from .folders import register_folders

MODULES = (transfer, motion, steps, textures, materials, palettes, colors, steering, files, numbers)


class Extension(ComfyExtension):
    async def on_load(self) -> None:
        register_folders()
        files.add_routes()

    async def get_node_list(self) -> list[type[io.ComfyNode]]:
        members = (member for module in MODULES for member in vars(module).values())
        return [member for member in members if isinstance(member, type) and "define_schema" in vars(member)]
