import unicodedata

import datasets
import pytest

from jdococr.errors import UserError
from jdococr.pages.images import read_image
from jdococr.pages.sets import PageSetSettings, open_page_set
from tests.samples import TEXTS, page_set, picture, write_jsonl, write_synthjdoc


def opened(path, usual="train", **settings):
    return open_page_set(PageSetSettings(path=str(path), **settings), usual).pages


def test_a_page_set_reads_as_datasets_reads_it(pages):
    theirs = datasets.load_dataset("imagefolder", data_dir=str(pages), split="train")
    ours = opened(pages)
    assert [page.text for page in ours] == list(theirs["text"]) == TEXTS
    assert [read_image(page).tobytes() for page in ours] == [image.tobytes() for image in theirs["image"]]


def test_ids_are_stems_unchanged_with_their_folder_where_two_clash(tmp_path):
    names = ["007.png", "gap.jpg", "v1.2.png", "a/1.png", "b/1.png"]
    write_jsonl(tmp_path / "metadata.jsonl", [{"file_name": name, "text": ""} for name in names])
    assert [page.id for page in opened(tmp_path)] == ["007", "gap", "v1.2", "a/1", "b/1"]


@pytest.mark.parametrize("listed", ["画像/がぞう.png", "画像\\がぞう.PNG", "./画像/がぞう.png"])
def test_file_names_typed_on_another_system_are_found(listed, tmp_path):
    (tmp_path / "画像").mkdir()
    picture(8, 9).save(tmp_path / "画像" / unicodedata.normalize("NFD", "がぞう.png"))
    write_jsonl(tmp_path / "metadata.jsonl", [{"File_Name": listed, "TEXT": "一\r\n二"}])
    (page,) = opened(tmp_path)
    assert (page.id, page.text, read_image(page).size) == ("がぞう", "一\n二", (8, 9))


def test_texts_beside_images(tmp_path):
    for name, label, encoding in (("a.PNG", "a.gt.txt", "cp932"), ("b.jpg", "b.TXT", "utf-8-sig")):
        picture(8, 8).save(tmp_path / name)
        (tmp_path / label).write_bytes("縦書きの文書\r\n".encode(encoding))
    (tmp_path / "._a.PNG").touch()
    assert [(page.id, page.text) for page in opened(tmp_path)] == [("a", "縦書きの文書"), ("b", "縦書きの文書")]
    picture(8, 8).save(tmp_path / "c.png")
    with pytest.raises(UserError, match=r"c\.png: this image has no text"):
        opened(tmp_path)


def test_each_job_gets_its_own_split_of_parquet(tmp_path):
    folder = write_synthjdoc(tmp_path / "資料 [1]")
    for usual, asked in (("train", None), ("test", None), ("test", "validation")):
        pages = opened(folder, usual, split=asked)
        assert [page.id for page in pages] == [f"{asked or usual}_{index:03}" for index in range(6)]
        assert [page.text for page in pages] == TEXTS
        assert read_image(pages[4]).tobytes() == picture(70, 104, 4).tobytes()


def test_split_folders_never_mix(tmp_path):
    page_set(tmp_path / "train", 3)
    page_set(tmp_path / "test", 2)
    assert (len(opened(tmp_path)), len(opened(tmp_path, "test"))) == (3, 2)
    with pytest.raises(UserError, match="no 'validation' split"):
        opened(tmp_path, split="validation")


def test_jssodas_test_set_calls_the_text_passage(tmp_path):
    (tmp_path / "images").mkdir()
    picture(8, 8).save(tmp_path / "images/0001.png")
    write_jsonl(tmp_path / "image_metadata_test.jsonl", [{"id": "0001", "passage": "本文"}])
    (page,) = opened(tmp_path, "test")
    assert (page.text, page.image) == ("本文", tmp_path / "images/0001.png")


def test_broken_parquet_is_named(tmp_path):
    (tmp_path / "train.parquet").write_bytes(b"PAR1 cut short")
    with pytest.raises(UserError, match="cannot be read as Parquet"):
        opened(tmp_path)
