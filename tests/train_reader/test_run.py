import random
from pathlib import Path

import numpy as np
import pytest
import torch

from jdococr.finder import trainer
from jdococr.fonts.forms import OLD_FORMS, VARIANT_KANA
from jdococr.fonts.jis import jis_characters
from jdococr.reader import lines
from jdococr.reader.language import LANGUAGE, MODERN
from jdococr.reader.networks import CLASSIFIER, DETECTOR, LOCATORS, load_weights
from jdococr.reader.page import read_page
from jdococr.reader.strips import to_ink
from jdococr.reader.text import page_text
from jdococr.runtime.bundled import READER
from jdococr.train_reader import export
from jdococr.train_reader.alphabet import CLASSES, class_of
from jdococr.train_reader.faces import load_faces
from jdococr.train_reader.galleys import set_galleys
from jdococr.train_reader.lines import generated_strip
from jdococr.train_reader.networks import LineDetector, Recogniser, gather
from jdococr.train_reader.own_lines import aligned
from jdococr.train_reader.patches import generated_patch
from jdococr.train_reader.settings import FaceSettings
from jdococr.train_reader.wording import Wording
from tests.reader.samples import PROSE, errors, text_of, vertical
from tests.samples import write_jsonl


def own_pages(printed=PROSE, label=PROSE):
    write_jsonl(Path("own/metadata.jsonl"), [{"file_name": "1.png", "text": label}])
    vertical(printed).save("own/1.png")
    return "own"


def test_the_shipped_weights_know_both_levels_of_jis_the_old_forms_and_latin():
    assert load_weights(READER).language.classes == CLASSES
    wanted = jis_characters((0xA3, 0xA4, 0xA5, *range(0xB0, 0xF5))) + "".join(OLD_FORMS.values())
    assert all(map(class_of, wanted))


def test_onnx_runtime_gives_what_the_networks_give_in_torch():
    rng, faces, weights = random.Random(0), load_faces(FaceSettings()), load_weights(READER)
    export.load_network(recogniser := Recogniser(len(CLASSES)).eval(), [READER / n for n in (*LOCATORS, CLASSIFIER)])
    export.load_network(detector := LineDetector().eval(), [READER / DETECTOR])
    right = []
    with torch.no_grad():
        for is_vertical in (False, True) * 4:
            grey, placed = generated_strip(faces, Wording([PROSE]), is_vertical, rng)
            ink, centres = to_ink(grey)[None], np.float32([each.centre for each in placed[1:-1]])
            columns, context, steps = recogniser.locator(torch.from_numpy(ink), is_vertical)
            logits, _ = recogniser.classifier(
                *gather(columns, context, torch.tensor(centres), torch.tensor(is_vertical))
            )
            *features, fast_steps = weights.locators[is_vertical](ink)
            scores, labels, _ = weights.classifier(*features, centres, np.array(is_vertical))
            assert np.allclose(fast_steps, steps, atol=1e-3)
            assert np.allclose(scores[:, 0], logits.log_softmax(1).amax(1), atol=1e-3)
            right += list(labels[:, 0] == [each.label for each in placed[1:-1]])
        galleys = set_galleys(faces, [PROSE], 3, 0)
        pages, targets = map(np.float32, zip(*(generated_patch(galleys, rng) for _ in range(6)), strict=True))
        cells = np.concatenate([weights.detector(page[None])[0] for page in pages])
        assert np.allclose(cells, detector(torch.from_numpy(pages)), atol=1e-2)
    # The generated labels agree with what trained networks see in the pictures.
    assert np.mean(right) > 0.75
    assert (cells[:, lines.LINE] > 0)[targets[:, lines.LINE] > 0].mean() > 0.7


@pytest.mark.parametrize(
    ("read", "label", "expected"),
    [
        ("市場の屋根に海島が並ぶ", "朝の市場の屋根に海鳥が並ぶ頃", "市場の屋根に海鳥が並ぶ"),
        ("市場の屋根に、海鳥が並ぶ", "市場の屋根に海鳥が並ぶ", "市場の屋根に?海鳥が並ぶ"),
        ("市場の屋根海鳥が並んでいた", "市場の屋根に海鳥が並んでいた", "市場の屋根?鳥が並んでい"),
        ("全然関係のない行", PROSE, "????????"),
    ],
)
def test_a_label_corrects_only_the_characters_that_it_settles(read, label, expected):
    classes = aligned([class_of(character) for character in read], label)
    assert "".join("?" if number is None else CLASSES[number] for number in classes).startswith(expected)


def test_a_variant_kana_and_a_square_keep_their_own_classes():
    read = [class_of(text) for text in ("第", "12", "条", VARIANT_KANA["に"][0], "定", "む")]
    assert aligned(read, "第12条に定む") == read


def test_own_pages_teach_it_a_shape_and_it_forgets_little(jdococr):
    """These pages print 凹 where their label has 港."""
    printed, label = (PROSE.replace("の", character) for character in "凹港")
    schedule = "recogniser.steps=60", "recogniser.batch=6", "recogniser.lr=1e-3"
    jdococr("train_reader", own_pages(printed, label), *schedule, "out=run")
    assert text_of(vertical(printed)).count("凹") > 10
    assert errors(page_text(read_page(vertical(printed), Path("run/model")).layout), label) <= 3
    assert errors(page_text(read_page(vertical(), Path("run/model")).layout), PROSE) <= 3


@pytest.mark.slow
def test_a_stopped_run_from_scratch_ends_with_the_same_weights(jdococr, monkeypatch):
    Path("prose.txt").write_text(PROSE)
    Path("words.csv").write_text("鉛筆,名詞\n封筒,名詞\n")
    words = ["train_reader", "start=scratch", "texts=prose.txt", "language.texts=prose.txt", "language.words=words.csv"]
    words += ["detector.steps=3", "detector.batch=2", "recogniser.steps=4", "recogniser.batch=2"]
    jdococr(*words, "out=whole")
    append = trainer.append_rows

    def stop(log, rows):
        if (rows[0]["network"], rows[0]["step"]) == ("recogniser", 3):
            raise KeyboardInterrupt
        append(log, rows)

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(trainer, "_SAVE_EVERY_S", 0)
        patch.setattr(trainer, "append_rows", stop)
        jdococr(*words, "out=stopped")
    jdococr(*words, "out=stopped")
    for name in (DETECTOR, *LOCATORS, CLASSIFIER, LANGUAGE):
        assert Path("stopped/model", name).read_bytes() == Path("whole/model", name).read_bytes()
    language = load_weights(Path("whole/model").absolute()).language
    known, unknown = (np.array([class_of(character) for character in word]) for word in ("鉛筆", "鉛筒"))
    assert language.line_log_probability(known, MODERN) > language.line_log_probability(unknown, MODERN)
    after = language.log_probability(*np.array([[class_of("市")], [class_of("場")]]), np.arange(len(CLASSES)), MODERN)
    assert np.exp(after).sum() == pytest.approx(1, abs=0.01) and CLASSES[after.argmax()] == "の"


def test_what_cannot_be_learnt_from_is_refused(refusal):
    assert "nothing was named" in refusal("train_reader")
    assert "language.texts=" in refusal("train_reader", own_pages(), "start=scratch")
    assert "gone.ttf: this font is missing" in refusal("train_reader", "own", "faces.old=gone.ttf")
    assert "no line could be matched" in refusal("train_reader", own_pages(label="全然関係のない文章"))
