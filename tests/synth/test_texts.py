import json
import re

import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jdococr.errors import UserError
from jdococr.runtime.bulk import Failures
from jdococr.synth.settings import SynthConfig, TableSettings
from jdococr.synth.texts import sources
from jdococr.synth.texts.aozora import is_aozora, read_aozora
from jdococr.synth.texts.markdown import read_markdown
from jdococr.synth.texts.sources import read_texts
from jdococr.synth.texts.text import Text, passages_of, tidy
from tests.samples import run_process, write_jsonl
from tests.synth.samples import CLEAN_ONLY, need_chromium

AOZORA = """題の名《な》
作者

-------------------------------------------------------
【テキスト中に現れる記号について】

《》：ルビ
-------------------------------------------------------

［＃５字下げ］一［＃「一」は中見出し］
　所々｜丹塗《にぬり》の柱《はしら》を※［＃「てへん＋丑」、第4水準2-12-93］《ね》じる。いよ／＼だ。
※［＃「口＋世」、U+546D、12-3］と※［＃小書き平仮名ん、168-12］と〔cafe'〕と〔注〕。［＃「※［＃「木＋吉」、第3水準1-85-54］」に傍点］


底本：「全集」
入力：某
"""


def read(*paths, **settings):
    failures = Failures()
    return read_texts(SynthConfig(paths=list(map(str, paths)), **settings), failures), failures.rows


def test_aozora_markup_gives_the_printed_text():
    title, paragraphs = read_aozora(AOZORA)
    assert title == "題の名"
    expected = ["一", "所々丹塗の柱を扭じる。いよ〳〵だ。", "呭と〓とcaféと〔注〕。"]
    assert list(filter(None, map(tidy, paragraphs))) == expected
    assert not is_aozora("ダ・ヴィンチの《モナ・リザ》と絵画《晩鐘》。")


def test_real_aozora_files_keep_no_markup(real_data):
    texts, failures = read(real_data / "prose/aozora")
    assert (len(texts), failures) == (23, [])
    for text in texts:
        assert text.title
        assert not re.search("[《》｜]|［＃|底本|青空文庫|-----", "".join(text.paragraphs)), text.title
    rashomon = next(text for text in texts if text.title == "羅生門")
    assert rashomon.paragraphs[0].startswith("ある日の暮方の事である。一人の下人が、")


def test_markdown_gives_its_words():
    text = "---\nlang: ja\n---\n# 題\n\nこれは**「強調」**と[リンク](http://a)と`a<b`。\n\n"
    text += "- 甲\n- 乙\n\n2. 丙\n\n|a|b|\n|-|-|\n|1|2|\n"
    title, blocks = read_markdown(text)
    assert title == "題"
    assert list(map(tidy, blocks)) == ["これは「強調」とリンクとa<b。", "・甲\n・乙", "2. 丙", "a　b\n1　2"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp932", "utf-16"])
def test_files_as_people_save_them_give_the_same_text(tmp_path, encoding):
    (tmp_path / "本 (1).TXT").write_bytes("　一つ目の段落。\r\n続き。\r\n　\r\n\r\n二つ目。\r\n".encode(encoding))
    row = {"Text": "一つ目の段落。\r\n続き。\r\n\r\n二つ目。", "ID": "007"}
    (tmp_path / "行.jsonl").write_bytes(f"\r\n{json.dumps(row, ensure_ascii=False)}\r\n\r\n".encode(encoding))
    paragraphs = ("一つ目の段落。\n続き。", "二つ目。")
    assert read(tmp_path) == ([Text("本 (1)", paragraphs), Text("007", paragraphs)], [])


def test_what_has_no_ink_is_not_in_the_text():
    assert tidy("　葛\U000e0100城\u200b\x00と\t\u00a0 か\u3099\u202e\ud800") == "葛城と が"
    assert tidy("\ufa19") == "\ufa19"


def test_a_bad_row_is_named_and_stops_no_other(tmp_path, monkeypatch):
    (tmp_path / "a.jsonl").write_text(
        '{"text": "甲"}\n{"text": \n{"body": "乙"}\n{"text": " "}\n{"paragraphs": ["丙"]}\n'
    )
    (tmp_path / "b.txt").write_bytes(b"\x81\x00\xff\xd8\xff")
    (tmp_path / "c.txt").write_text("長" * 100)
    monkeypatch.setattr(sources, "MAX_FILE_BYTES", 200)
    texts, failures = read(tmp_path)
    assert [text.paragraphs for text in texts] == [("甲",), ("丙",)]
    locations = [row["id"].rpartition("/")[2] for row in failures]
    assert locations == ["a.jsonl:2", "a.jsonl:3", "a.jsonl:4", "b.txt", "c.txt"]
    with pytest.raises(UserError, match="neither 'text' nor"):
        read(write_jsonl(tmp_path / "other.jsonl", [{"body": "乙"}]))


def test_nouns_come_from_a_list_or_a_juman_dictionary(tmp_path):
    (tmp_path / "list.txt").write_text("猫\n\n 犬 \n猫\n")
    (tmp_path / "juman.dic").write_text(
        "(名詞 (普通名詞 ((読み ねこ)(見出し語 猫 ねこ (ネコ 1.6)))))\n(動詞 ((読み みる)(見出し語 見る)))\n"
        "(名詞 (普通名詞 ((見出し語 (犬 1.2) いぬ)(読み いぬ))))\n"
    )
    for name in ("list.txt", "juman.dic"):
        assert [text.noun for text in read(nouns=name)[0]] == ["猫", "犬"]


def write_table(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    pyarrow.parquet.write_table(pyarrow.table({"title": ["甲", "乙", "丙"], "Body": ["一。", "二。", "三。"]}), path)


def test_parquet_texts_come_from_the_named_column(tmp_path):
    write_table(tmp_path / "t.parquet")
    assert read("t.parquet", table=TableSettings(column="body"), pages=1)[0] == [Text("t:1", ("一。",), "甲")]
    with pytest.raises(UserError, match=r"title, Body; set table\.column="):
        read("t.parquet")


def test_a_hub_set_is_read_once(hub, tmp_path):
    need_chromium()
    write_table(tmp_path / "set/data/train-00000-of-00001.parquet")
    hub.folders["some/texts"] = tmp_path / "set"
    for out in ("a", "b"):
        hub.requests.clear()
        words = ("some/texts", "table.column=Body", "pages=2", "preset=jssoda", *CLEAN_ONLY, f"out={out}")
        done = run_process("jdococr", "synth", *words, **hub.environment(tmp_path / "hf"))
        assert done.returncode == 0, done.stderr
        assert re.findall('"text": "(.*?)"', (tmp_path / out / "metadata.jsonl").read_text()) == ["一。", "二。"]
    assert hub.requests == []


@given(
    st.lists(st.text("あ漢。」!a. \n", max_size=300).map(tidy).filter(bool), min_size=1, max_size=30),
    st.integers(20, 400),
)
def test_passages_fit_a_page_and_lose_nothing(paragraphs, limit):
    passages = passages_of(Text("d", tuple(paragraphs)), limit)
    assert all(0 < sum(map(len, passage.paragraphs)) <= limit for passage in passages)
    joined = "".join(paragraph for passage in passages for paragraph in passage.paragraphs)
    assert "".join(joined.split()) == "".join("".join(paragraphs).split())


@given(st.text("［＃］※《》｜〔〕e'1-2、U+「」あ漢\n-底本：", max_size=60))
def test_any_aozora_markup_can_be_read(text):
    assert len("".join(read_aozora(text)[1])) <= len(text)
