"""Small PDFs, written by hand so that the tests know what is in them."""

import re
from pathlib import Path

_FONT = (
    "<</Type/Font/Subtype/Type0/BaseFont/{name}/Encoding/UniJIS-UCS2-{way}/DescendantFonts[<</Type/Font"
    "/Subtype/CIDFontType0/BaseFont/{name}/CIDSystemInfo<</Registry(Adobe)/Ordering(Japan1)/Supplement 2>>"
    "/FontDescriptor<</Type/FontDescriptor/FontName/{name}/Flags 6/FontBBox[0 -120 1000 880]/ItalicAngle 0"
    "/Ascent 880/Descent -120/CapHeight 700/StemV 80>>>>]>>"
)


def lines_at(text, x=12, y=180, vertical=False, size=12):
    """What draws it, ten characters to a line."""
    lines = (text[start : start + 10].encode("utf-16-be").hex() for start in range(0, len(text), 10))
    step = "-14 0" if vertical else "0 -14"
    return f"BT /F {size} Tf {x} {y} Td " + "".join(f"<{line}> Tj {step} Td " for line in lines) + "ET "


def text_at(text, x, y, size=12, font="F", turn=(1, 0, 0, 1), spacing=0):
    """What draws it as one line. The font V is vertical, and L and M are Latin."""
    code = text.encode("latin-1" if font in "LM" else "utf-16-be").hex()
    return f"q BT {spacing} Tc /{font} {size} Tf {' '.join(map(str, turn))} {x:.2f} {y:.2f} Tm <{code}> Tj ET Q "


def stream_object(content, entries=""):
    return f"<</Length {len(content)}{entries}>>\nstream\n{content}\nendstream"


def write_pdf(path, texts, vertical=False, **options):
    """A page for each text, in a font that is not embedded."""
    streams = [lines_at(text, 120 if vertical else 12, vertical=vertical) for text in texts]
    return write_streams(path, streams, vertical=vertical, **options)


def write_streams(
    path,
    streams,
    size=(144, 200),
    rotate=0,
    font="Ryumin-Light",
    vertical=False,
    encrypted=False,
    more="",
    fonts="",
    resources="",
    catalog="",
    objects=(),
):
    """The pages inherit their size, as those of TeX do.

    `more` goes into each page's dictionary, and `fonts`, `resources` and `catalog` into those dictionaries. They may
    refer to the further `objects` as @0, @1 and so on.
    """
    pages = " ".join(f"{4 + 2 * number} 0 R" for number in range(len(streams)))
    tree = f"<</Type/Pages/Count {len(streams)}/Kids[{pages}]/MediaBox[0 0 {size[0]} {size[1]}]>>"
    fonts += f"/V{_FONT.format(name=font, way='V')}/G{_FONT.format(name='GothicBBB-Medium', way='H')}"
    fonts += "/L<</Type/Font/Subtype/Type1/BaseFont/Times-Roman>>/M<</Type/Font/Subtype/Type1/BaseFont/Courier>>"
    bodies = [f"<</Type/Catalog/Pages 2 0 R{catalog}>>", tree, _FONT.format(name=font, way="V" if vertical else "H")]
    for stream in streams:
        bodies.append(
            f"<</Type/Page/Parent 2 0 R/Rotate {rotate}{more}"
            f"/Resources<</Font<</F 3 0 R{fonts}>>{resources}>>/Contents {len(bodies) + 2} 0 R>>"
        )
        bodies.append(stream_object(stream))
    first = len(bodies) + 1
    bodies = [re.sub(r"@(\d+)", lambda number: f" {first + int(number[1])} 0 R", body) for body in (*bodies, *objects)]
    data, offsets = "%PDF-1.4\n", []
    for number, body in enumerate(bodies, 1):
        offsets.append(len(data))
        data += f"{number} 0 obj\n{body}\nendobj\n"
    lock = f"/Encrypt<</Filter/Standard/V 1/R 2/P -44/O<{'11' * 32}>/U<{'22' * 32}>>>/ID[<00><00>]" * encrypted
    table = f"xref\n0 {len(bodies) + 1}\n0000000000 65535 f \n" + "".join(f"{at:010} 00000 n \n" for at in offsets)
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(
        f"{data}{table}trailer\n<</Size {len(bodies) + 1}/Root 1 0 R{lock}>>\nstartxref\n{len(data)}\n%%EOF\n"
    )
    return Path(path)
