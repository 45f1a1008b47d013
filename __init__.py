"""ComfyUI's entry point. Programs import `ot_style.core`, which does not need ComfyUI."""

WEB_DIRECTORY = "web"


async def comfy_entrypoint() -> object:
    from .nodes import Extension

    return Extension()
