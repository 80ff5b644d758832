"""Finding the annotation files in an unpacked copy, and giving each book its split."""

import re
from dataclasses import dataclass
from pathlib import Path

from jdococr.pages.folders import Folder
from jdococr.runtime.files import digest

NDL = "ndl"
JSON, VOC, NDLOCR = "JSON", "Pascal VOC", "NDLOCR XML"
_PART1_FILE = r"tosho_(?P<decade>\d{4})_[a-z]+/(?P<book>\d+)_R\d+"
# Each form has a pattern for the end of a file's path, and the folder of images that stands for the matched end.
# NDLOCR's own output has the folders of part 2, except for the decade.
_FORMS = {
    JSON: (re.compile(rf"/json/(?P<folder>(?={_PART1_FILE}\.json$)\w+)/.*"), r"/img/\g<folder>"),
    VOC: (re.compile(rf"/Annotations/(?P<folder>\w+/(?={_PART1_FILE}\.xml$)\w+)/.*"), r"/JPEGImages/\g<folder>"),
    NDLOCR: (re.compile(r"/(?P<decade>1[89]\d0)/(?P<book>\d+)/xml/(?P=book)\.xml$"), r"/\g<decade>/\g<book>/img"),
}
# The project's own figures are measured on pages of these books, so nothing may train on them.
_ALWAYS_TEST = {"1081846", "1087303", "1151978"}


@dataclass(frozen=True)
class AnnotationFile:
    path: Path
    form: str
    # This is the library's persistent identifier (PID), which is the same in both parts.
    book: str
    decade: int
    images: Path


def how_to_get(key: str) -> str:
    return (
        "download tosho_all_linejson.zip or ndlocr_xml.zip by the links at https://github.com/ndl-lab/"
        f"pdmocrdataset-part1 and -part2, unpack either or both into one folder, and set {key}.path= to that folder"
    )


def split_of_book(book: str) -> str:
    """A book's split follows from its PID alone. Changing this rule would put test books into earlier training sets."""
    bucket = int(digest(book), 16) % 20
    return "test" if bucket < 2 or book in _ALWAYS_TEST else "validation" if bucket == 2 else "train"


def find_annotations(folder: Folder) -> list[AnnotationFile]:
    """List the annotation files under a folder. A scan that is there in both forms of part 1 is taken at full size."""
    files, root = [], folder.root.resolve()
    for name in folder.with_suffix({".json", ".xml"}):
        path = (root / name).as_posix()
        for form, (pattern, images) in _FORMS.items():
            if match := pattern.search(path):
                image_folder = Path(pattern.sub(images, path))
                files.append(AnnotationFile(root / name, form, match["book"], int(match["decade"]), image_folder))
    full_size = {file.path.stem for file in files if file.form == JSON}
    return [file for file in files if file.form != VOC or file.path.stem not in full_size]
