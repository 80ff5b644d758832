"""The verbs. Each names its code as a string, so that help and the error for a mistyped key do not import torch."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Verb:
    summary: str
    examples: tuple[str, ...]
    function: str


VERBS = {
    "train": Verb(
        "Fine-tune a model on a page set, on all visible GPUs.",
        (
            "model=qwen3vl data=synthjdoc",
            "model=internvl35 data.path=my_pages/ train.lr=1e-5 out=runs/a",
            "data.path=my_pages/ mix.paths=llm-jp/Synth-JDoc mix.weights=0.5 validation.share=0.1 train.export=best",
            "recipe=paper/qwen3vl_synthjdoc train.dry_run=true",
        ),
        "jdococr.train.run:train",
    ),
    "experiment": Verb(
        "Run a recipe, or a whole table of them, from making pages to the leaderboard.",
        (
            "recipe=paper/qwen3vl_synthjdoc benchmark.path=vjroda/",
            "table=main benchmark.path=vjroda/ hydra/launcher=slurm hydra.launcher.nodes=2",
        ),
        "jdococr.experiment.run:experiment",
    ),
    "check": Verb(
        "Look for errors in a page set or, with no path, on this machine.",
        ("my_pages/ model=qwen3vl benchmark.path=vjroda/", ""),
        "jdococr.check.run:check",
    ),
    "eval": Verb(
        "Read a benchmark with a model and score the result.",
        (
            "model.path=runs/a/model benchmark=vjroda benchmark.path=vjroda/",
            "-m model=qwen3vl,internvl35 benchmark=jssoda",
        ),
        "jdococr.eval.run:evaluate",
    ),
    "score": Verb(
        "Score any system's predictions. Needs no model.",
        ("preds.jsonl refs=refs.jsonl", "their_txt/ refs=my_pages/ out=runs/their-system", "runs/a rule=strict"),
        "jdococr.score.run:score",
    ),
    "report": Verb(
        "Rank scored runs, and show why they differ.",
        ("runs/* baseline=untuned out=board",),
        "jdococr.report.run:report",
    ),
    "ocr": Verb(
        "Read scans and PDFs into text: with the built-in reader, or with a model on all visible GPUs or a server.",
        (
            "scans/ book.pdf out=texts",
            "scans/ book.pdf model.path=runs/a/model out=texts",
            "scans/ engine=server engine.url=http://localhost:8000/v1",
        ),
        "jdococr.ocr.run:ocr",
    ),
    "train_reader": Verb(
        "Train the built-in reader further on your own page sets, or from the start on lines that it generates.",
        ("my_pages/ out=runs/reader", "recipe=reader/shipped"),
        "jdococr.train_reader.run:train_reader",
    ),
    "corpus": Verb(
        "Turn PDFs and OCR results into a clean Markdown corpus.",
        ("result.json book.pdf out=corpus", "texts/ model.path=runs/refiner/model"),
        "jdococr.corpus.run:corpus",
    ),
    "crawl": Verb(
        "Fetch the Wikipedia articles of some categories as Markdown.",
        ("会計 簿記 depth=3 out=accounting",),
        "jdococr.crawl.run:crawl",
    ),
    "refiner": Verb(
        "Train the corpus's refiner on clean Markdown to which it adds noise.",
        ("accounting/ out=runs/refiner",),
        "jdococr.refiner.run:train_refiner",
    ),
    "study": Verb(
        "Measure what a corpus teaches a language model, with and without the refiner.",
        ("recipe=corpus/qwen3_14b rules=corpus_a/ refined=corpus_b/ jmmlu=JMMLU/ fin_harness=fin-harness/",),
        "jdococr.study.run:study",
    ),
    "figures": Verb(
        "Find, classify and group the figures in scans and PDFs, and caption them if a server is named.",
        ("scans/ book.pdf out=figures", "scans/ texts=texts/ captions.url=http://localhost:8000/v1 parquet=true"),
        "jdococr.figures.run:figures",
    ),
    "finder": Verb(
        "Train the detector and classifier of figures on your own labels.",
        ("labels.json out=runs/finder", "voc/ classes=図版:illustration,印:decorative", "recipe=figures/shipped"),
        "jdococr.finder.run:train_finder",
    ),
    "synth": Verb(
        "Make labelled pages from your texts, in vertical and horizontal layouts, with figures and noise.",
        (
            "texts.jsonl preset=synthjdoc pages=1000 seed=0",
            "books/ figures=photos/ splits.test=0.05 parquet=true out=my_pages",
            "nouns=nouns.txt models.url=http://localhost:8000/v1 models.model=Qwen/Qwen3-VL-8B-Instruct",
        ),
        "jdococr.synth.run:synthesise",
    ),
    "label": Verb(
        "Make a labelled page set from the text of born-digital PDFs, keeping only the pages that can be trusted.",
        ("report.pdf pdfs/ out=my_pages", "pdfs/ dpi=200 policy.running_heads=tagged"),
        "jdococr.label.run:label",
    ),
    "degrade": Verb(
        "Copy a benchmark at graded strengths of damage, so that a report shows robustness.",
        ("benchmark=vjroda benchmark.path=vjroda/ out=vjroda_degraded", "benchmark.path=my_pages/ defects=jpeg"),
        "jdococr.degrade.run:degrade",
    ),
    "fonts": Verb(
        "Fetch the paper's 49 fonts for synth.",
        ("", "'only=Noto Serif JP,Klee One'"),
        "jdococr.fonts.run:fetch_fonts",
    ),
    "demo": Verb(
        "Teach a tiny model to read on a CPU: a toy-sized run of train, eval and report.",
        ("seed=1",),
        "jdococr.cli.demo:demo",
    ),
}
