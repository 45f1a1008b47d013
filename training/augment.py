"""Styles that public-domain paintings lack: vivid, flat, abstract and drawn ones."""

import math
import random

import numpy as np
from PIL import Image, ImageChops, ImageDraw, ImageEnhance, ImageFilter, ImageOps

SUPERSAMPLING = 2


def recolour(image: Image.Image, rng: random.Random) -> Image.Image:
    if rng.random() < 0.5:
        image = Image.merge("RGB", rng.sample(image.split(), 3))
    image = ImageEnhance.Color(image).enhance(rng.uniform(0.8, 2.2) if rng.random() < 0.92 else 0)
    image = ImageEnhance.Contrast(image).enhance(rng.uniform(0.85, 1.5))
    return ImageEnhance.Sharpness(image).enhance(rng.uniform(0.8, 2.0))


def posterise(image: Image.Image, rng: random.Random) -> Image.Image:
    large = image.resize((image.width * SUPERSAMPLING,) * 2).filter(ImageFilter.GaussianBlur(rng.uniform(1, 5)))
    flat = ImageOps.autocontrast(large).quantize(rng.randint(3, 12), Image.Quantize.FASTOCTREE).convert("RGB")
    flat = flat.reduce(SUPERSAMPLING)
    return ImageChops.multiply(flat, _outlines(image, rng).convert("RGB")) if rng.random() < 0.4 else flat


def _outlines(image: Image.Image, rng: random.Random) -> Image.Image:
    """Dark lines on white, from a difference of Gaussians."""
    grey, radius = image.convert("L"), rng.uniform(0.4, 1.4)
    fine, broad = (np.asarray(grey.filter(ImageFilter.GaussianBlur(r)), np.float32) for r in (radius, 2 * radius))
    ridges = (broad - fine) / (np.std(broad - fine) + 0.5)
    ink = np.clip((ridges - rng.uniform(0.1, 0.9)) * rng.uniform(0.4, 1.5), 0, 1)
    return Image.fromarray((255 * (1 - ink)).astype(np.uint8))


def _hatching(shade: Image.Image, rng: random.Random) -> Image.Image:
    """Short strokes, denser where `shade` is dark."""
    sheet = Image.new("L", (shade.width * SUPERSAMPLING,) * 2, 255)
    pen, tones = ImageDraw.Draw(sheet), np.asarray(shade)
    slant, reach = rng.uniform(0, math.pi), rng.uniform(6, 30)
    for _ in range(rng.randint(400, 2500)):
        x, y = rng.randrange(sheet.width), rng.randrange(sheet.height)
        tone = int(tones[y // SUPERSAMPLING, x // SUPERSAMPLING])
        if tone < rng.uniform(0, 180):
            angle = rng.gauss(slant + tone // 64, 0.12)
            dx, dy = reach * math.cos(angle), reach * math.sin(angle)
            pen.line((x - dx, y - dy, x + dx, y + dy), rng.randint(20, 170), rng.randint(1, 3))
    return sheet.reduce(SUPERSAMPLING)


def line_drawing(image: Image.Image, rng: random.Random) -> Image.Image:
    shade = ImageOps.autocontrast(image.convert("L"))
    lines = _outlines(image, rng)
    if rng.random() < 0.6:
        lines = ImageChops.multiply(lines, _hatching(shade, rng))
    warmth, light = rng.randint(0, 25), rng.randint(215, 255)
    ink, paper = (rng.randint(0, 40) + 2 * warmth, 25, 20), (light, light - warmth // 2, light - 2 * warmth)
    return ImageOps.colorize(Image.blend(lines, shade, rng.uniform(0, 0.35)), ink, paper)


def shapes(image: Image.Image, rng: random.Random) -> Image.Image:
    """Overlapping discs, polygons, boxes and lines in a few colours, with `image` showing through as paint."""
    side = image.width * SUPERSAMPLING
    palette = [tuple(rng.randrange(256) for _ in range(3)) for _ in range(rng.randint(2, 7))]
    palette += [(235, 228, 212), (20, 18, 22)]
    sheet = Image.new("RGB", (side, side), rng.choice(palette[-3:]))
    pen, kinds = ImageDraw.Draw(sheet), rng.sample(["disc", "polygon", "box", "line"], rng.randint(1, 4))
    outline, width = rng.choice([None, palette[-1]]), rng.randint(2, 9)
    for radius in sorted((side * 0.02 * 15 ** rng.random() for _ in range(rng.randint(15, 140))), reverse=True):
        x, y, colour, kind = rng.uniform(0, side), rng.uniform(0, side), rng.choice(palette), rng.choice(kinds)
        corners = [(x + rng.gauss(0, radius), y + rng.gauss(0, radius)) for _ in range(rng.randint(3, 4))]
        if kind == "polygon":
            pen.polygon(corners, colour)
        elif kind == "line":
            pen.line(corners, rng.choice([colour, palette[-1]]), rng.randint(2, 8))
        else:
            draw = pen.ellipse if kind == "disc" else pen.rectangle
            draw((x - radius, y - radius, x + radius * rng.random(), y + radius * rng.random()), colour, outline, width)
    return Image.blend(sheet.reduce(SUPERSAMPLING), image, rng.uniform(0.05, 0.45))
