"""Keeping a screenshot as a baseline, and comparing another with it."""

import json
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from PIL import Image, ImageChops, ImageDraw, PngImagePlugin

from aqe.errors import InputError

# Anti-aliasing moves a channel by a few levels of 255.
TOLERANCE = 12
MARGIN = 2

Boxes = Mapping[str, Sequence[float]]


def keep_baseline(shot: Path, boxes: Boxes, baseline: Path) -> None:
    """The elements' boxes go into the file, since one that is ignored later may by then have moved."""
    notes = PngImagePlugin.PngInfo()
    notes.add_text("boxes", json.dumps({name: [round(n) for n in box] for name, box in boxes.items()}), zip=True)
    baseline.parent.mkdir(parents=True, exist_ok=True)
    with Image.open(shot) as image:
        image.save(baseline, pnginfo=notes)


def compare(
    shot: Path, boxes: Boxes, baseline: Path, ignored: Collection[str], picture: Path
) -> tuple[int, tuple[int, int, int, int] | None]:
    """How many pixels changed, and the box around them. If any did, `picture` shows them in red."""
    try:
        with Image.open(baseline) as old, Image.open(shot) as new:
            earlier = json.loads(old.info.get("boxes", "{}"))
            size = (max(old.width, new.width), max(old.height, new.height))
            before, after = (image.convert("RGB").crop((0, 0, *size)) for image in (old, new))
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(f"The baseline {baseline.name} cannot be read.", "Restore it, or give `accept`.") from error
    red, green, blue = ImageChops.difference(before, after).split()
    changed = ImageChops.lighter(ImageChops.lighter(red, green), blue).point(lambda level: 255 * (level > TOLERANCE))
    pen = ImageDraw.Draw(changed)
    for left, top, right, bottom in (each[name] for each in (earlier, boxes) for name in ignored if name in each):
        pen.rectangle((left - MARGIN, top - MARGIN, right + MARGIN, bottom + MARGIN), fill=0)
    if region := changed.getbbox():
        faded = Image.blend(after, Image.new("RGB", size, "white"), 0.7)
        faded.paste("red", mask=changed)
        picture.parent.mkdir(parents=True, exist_ok=True)
        faded.save(picture)
    return changed.histogram()[255], region
