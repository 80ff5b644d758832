"""An independent check of a clean page, from its files alone. It shares no code with the generator's verification.

FreeType, through Pillow, draws each character of the label, and the page must show that shape in that box.
"""

import json
import subprocess
import unicodedata
from functools import cache
from itertools import groupby

import cv2
import numpy as np
from fontTools.ttLib import TTFont
from PIL import Image, ImageDraw, ImageFont
from rapidfuzz.distance import Levenshtein

_MIN_CORRELATION = 0.7
_SLACK_PX = 4


def pages_of(folder):
    with (folder / "metadata.jsonl").open() as rows, (folder / "boxes.jsonl").open() as boxes:
        for row, geometry in zip(map(json.loads, rows), map(json.loads, boxes), strict=True):
            yield row, geometry, cv2.imread(str(folder / row["file_name"]), cv2.IMREAD_GRAYSCALE)


def outside(geometry, pixels):
    boxes = [box for line in geometry["lines"] for box in (line["bbox"], *line["character_boxes"])]
    boxes = np.array(boxes + [figure["bbox"] for figure in geometry["figures"]]).reshape(-1, 4)
    return bool((boxes < 0).any() or (boxes[:, 2:] > pixels.shape[::-1]).any())


def failures(row, geometry, pixels, fonts):
    """Return the page's errors and the number of shapes compared. `fonts` maps the job's font names to files."""
    found, compared = set(), 0
    lines = geometry["lines"]
    if "".join("".join(line["characters"]) for line in lines) != "".join(row["text"].split()):
        found.add("label")
    if outside(geometry, pixels):
        return found | {"clipped"}, 0
    if "kind" in row:
        pixels = _as_black_on_white(pixels, lines)
    accounted = np.zeros(pixels.shape, bool)
    for x0, y0, x1, y1 in (figure["bbox"] for figure in geometry["figures"]):
        accounted[y0:y1, x0:x1] = True
    for line in lines:
        files = [fonts[line["font"]], *fonts.values()]
        x0, y0, x1, y1 = line["bbox"]
        if accounted[y0 + 2 : y1 - 2, x0 + 2 : x1 - 2].any():
            found.add("covered")
        accounted[y0:y1, x0:x1] = True
        side = _font_px(line)
        for character, (x0, y0, x1, y1) in zip(line["characters"], line["character_boxes"], strict=True):
            if pixels[y0 : y1 + 5 * (character == "_"), x0 - 5 * (character == "_") : x1].min() > 210:
                found.add("missing")
            elif unicodedata.name(character[0], "").startswith(("CJK UNIFIED", "HIRAGANA LETTER", "KATAKANA LETTER")):
                compared += 1
                across = x1 - x0 if line["is_vertical"] else y1 - y0
                # The mark of a note is in smaller type than its line.
                if not _shows(pixels, (x0, y0, x1, y1), character, files, across if across < side - 2 else side):
                    found.add(f"wrong shape {character}")
    ink = (pixels < 190).view(np.uint8)
    if "kind" in row:
        # Rules and bars are removed as longer than any stroke. Ruby and dots lie within the margin below.
        for shape in ((1, 19), (19, 1)):
            ink = ink & ~cv2.morphologyEx((pixels < 190).view(np.uint8), cv2.MORPH_OPEN, np.ones(shape, np.uint8))
    margin = 29 if "kind" not in row else 2 * max(14, *(_font_px(line) * 3 // 4 for line in lines[:40]), 0) + 1
    if ink[cv2.dilate(accounted.view(np.uint8), np.ones((margin, margin))) == 0].any():
        found.add("unlabelled ink")
    for _, frame_lines in groupby(lines, lambda line: line["frame"]):
        frame_lines = list(frame_lines)
        if row.get("kind") == "old" and frame_lines[0]["role"] == "header":  # It may run from the right.
            frame_lines = [line | {"character_boxes": _from_the_left(line["character_boxes"])} for line in frame_lines]
        if not _in_reading_order(frame_lines[0]["is_vertical"] if "kind" in row else row["is_vertical"], frame_lines):
            found.add("order")
    return found, compared


def wrong_glyph_trial(row, geometry, pixels, fonts):
    """Test how well the audit tells shapes apart, by claiming that one kanji of a line is the next one."""
    for line in geometry["lines"]:
        boxes = zip(line["characters"], line["character_boxes"], strict=True)
        kanji = {character: box for character, box in boxes if "一" <= character <= "鿿"}
        if len(kanji) > 1:
            (_, box), (other, _), *_ = kanji.items()
            caught = not _shows(pixels, box, other, [fonts[line["font"]], *fonts.values()], _font_px(line))
            return {"wrong kanji planted": 1, "wrong kanji caught": int(caught)}
    return {}


def tesseract_errors(path, row):
    """Return Tesseract's edit distance and the label's length, after the scoring rule's normalisation."""
    language, mode = ("jpn_vert", "5") if row["is_vertical"] else ("jpn", "6")
    command = ["env", "OMP_THREAD_LIMIT=1", "tesseract", str(path), "-", "-l", language, "--psm", mode]
    read = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    read, label = ("".join(unicodedata.normalize("NFKC", text).split()) for text in (read, row["text"]))
    return Levenshtein.distance(read, label), len(label)


def _as_black_on_white(pixels, lines):
    """Invert each panel that has white text on black."""
    pixels = pixels.copy()
    solid = cv2.morphologyEx((pixels < 20).view(np.uint8), cv2.MORPH_OPEN, np.ones((5, 5), np.uint8))
    _, _, panels, _ = cv2.connectedComponentsWithStats(solid)
    for x, y, width, height, area in panels[1:]:
        holds = any(x <= line["bbox"][0] < x + width and y <= line["bbox"][1] < y + height for line in lines)
        if holds and area > 0.5 * width * height and width * height > 4000:
            pixels[y : y + height, x : x + width] ^= 255
    return pixels


def _from_the_left(boxes):
    return boxes[::-1] if boxes[0][0] > boxes[-1][0] else boxes


def _in_reading_order(vertical, lines):
    """No line may come before one that lies wholly behind it in its own column, or in an earlier column beside it."""
    for line in lines:
        boxes = np.array(line["character_boxes"])
        if (np.diff(boxes[:, 1::2].sum(1) if line["is_vertical"] else boxes[:, ::2].sum(1)) < -1).any():
            return False
    boxes = np.array([line["bbox"] for line in lines if line["is_vertical"] == vertical])
    start, near, end, far = (boxes[:, [1, 2, 3, 0]] * (1, -1, 1, -1) if vertical else boxes).T
    same_column = (start[:, None] < end) & (start < end[:, None])
    side_by_side = (near[:, None] < far) & (near < far[:, None])
    later_is_behind = same_column & (far <= near[:, None] + 2) | side_by_side & (end <= start[:, None])
    return not np.triu(later_is_behind, 1).any()


def _font_px(line):
    return int(np.median([x1 - x0 if line["is_vertical"] else y1 - y0 for x0, y0, x1, y1 in line["character_boxes"]]))


def _shows(pixels, box, character, files, side):
    x0, y0, x1, y1 = box
    patch = _strokes(pixels[y0 - _SLACK_PX : y1 + _SLACK_PX, x0 - _SLACK_PX : x1 + _SLACK_PX].astype(np.float32))
    # A box is up to two pixels larger than the font size.
    for file in (file for file in files if ord(character[0]) in _characters(file)):
        for size in (side, side - 1, side - 2):
            for vertical in (False, True):
                glyph = _glyph(file, character, size, vertical)
                fits = glyph is not None and all(np.less_equal(glyph.shape, patch.shape))
                if fits and cv2.matchTemplate(patch, glyph, cv2.TM_CCOEFF_NORMED).max() >= _MIN_CORRELATION:
                    return True
        if file == files[0]:
            break
    return False


@cache
def _characters(file):
    return set(TTFont(file, lazy=True, fontNumber=0).getBestCmap())


@cache
def _font(file, size):
    return ImageFont.truetype(file, size)


def _glyph(file, character, size, vertical):
    """Draw the glyph at four times its size and reduce it, because the page has no hinting."""
    image = Image.new("L", (size * 12, size * 12))
    options = {"language": "ja", "direction": "ttb" if vertical else None}
    ImageDraw.Draw(image).text((size * 6, size * 6), character, 255, _font(file, size * 4), "mm", **options)
    if not (box := image.getbbox()):
        return None
    image = image.crop((box[0] - 4, box[1] - 4, box[2] + 4, box[3] + 4)).reduce(4)
    return _strokes(255 - np.asarray(image.crop((-3, -3, image.width + 3, image.height + 3)), np.float32))[3:-3, 3:-3]


def _strokes(pixels):
    """Filter out the overall darkness, in which all dense kanji look alike."""
    return cv2.GaussianBlur(pixels, (0, 0), 0.8) - cv2.GaussianBlur(pixels, (0, 0), 1.6)
