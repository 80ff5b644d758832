import functools
import hashlib
import io
import tarfile
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from fontTools.ttLib import TTFont

from jdococr.fonts import run
from jdococr.fonts.library import find_fonts
from tests.servers import free_port, serving
from tests.synth.samples import IPA, incomplete_font


def test_a_font_draws_only_the_characters_that_have_a_real_glyph(tmp_path):
    font = incomplete_font(tmp_path / "poor.ttf")
    assert [character for character in "日猫犬鳥ー「、" if font.draws(character)] == list("日ー「、")
    assert [character for character in "日ー「、" if font.draws(character, vertical=True)] == ["日"]
    assert all(IPA.draws(character, vertical=True) for character in "猫犬鳥ー「、")


def test_fonts_are_fetched_once_checked_and_then_the_default(jdococr, refusal, tmp_path, monkeypatch):
    font, woff = TTFont(incomplete_font(tmp_path / "poor.ttf").path), io.BytesIO()
    font.flavor = "woff"
    font.save(woff)
    (tmp_path / "a.woff").write_bytes(woff.getvalue())
    (tmp_path / "@scope/a/-").mkdir(parents=True)
    with tarfile.open(tmp_path / "@scope/a/-/a-1.0.tgz", "w:gz") as archive:
        archive.add(tmp_path / "a.woff", "package/a.woff")
    rows = ["family,package,version,member,sha256", "Changed,@scope/a,1.0,a.woff,0", "Gone,@scope/b,1.0,a.woff,0"]
    rows.append(f"Good Font,@scope/a,1.0,a.woff,{hashlib.sha256(woff.getvalue()).hexdigest()}")
    (tmp_path / "catalogue.csv").write_text("\n".join(rows))
    monkeypatch.setattr(run, "CATALOGUE", tmp_path / "catalogue.csv")
    assert "IPAexGothic" in [font.name for font in find_fonts(None).fonts]
    handler = functools.partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with serving(ThreadingHTTPServer(("127.0.0.1", 0), handler)) as server:
        assert "2 of 3 fonts were not fetched" in refusal("fonts", f"registry=http://127.0.0.1:{server.server_port}")
    nowhere = f"registry=http://127.0.0.1:{free_port()}"
    assert "does not answer" in refusal("fonts", nowhere)
    assert "1 fonts" in jdococr("fonts", "only=Good Font", nowhere)
    library = find_fonts(None)
    assert [font.name for font in library.fonts] == ["Good Font"] and library.fonts[0].draws("日")
    assert library.fallback_fonts[0] == IPA


def test_fonts_are_named_by_family_file_or_folder(tmp_path, caplog):
    (tmp_path / "書体").mkdir()
    incomplete_font(tmp_path / "書体/手書き.TTF")
    (tmp_path / "書体/broken.otf").write_text("not a font")
    assert find_fonts("ipaexgothic").fonts == (IPA,)
    for path in ("書体", "書体/手書き.TTF"):
        assert [font.name for font in find_fonts(path).fonts] == ["手書き"]
    assert "broken.otf" in caplog.text
