"""Reading the validation pages with the weights as they stand, just as `eval` would read them from an export."""

from contextlib import closing

from jdococr.errors import UserError
from jdococr.files import Row
from jdococr.jobs.bulk import each
from jdococr.models.load import twin
from jdococr.models.machine import release_memory
from jdococr.ocr.batcher import Batcher
from jdococr.ocr.reader import PageReader
from jdococr.ocr.settings import DecodeSettings
from jdococr.score.scores import score_predictions
from jdococr.train.job import Job
from jdococr.train.learner import Learner
from jdococr.train.ranks import Ranks
from jdococr.train.trainable import merged

CER = "validation_cer"
_TIMES = 10


def is_due(job: Job, step: int) -> bool:
    every = job.config.validation.steps or -(-job.plan.steps // _TIMES)
    return bool(job.data.validation) and (step % every == 0 or step == job.plan.steps)


def validate(job: Job, learner: Learner, ranks: Ranks) -> Row:
    """Each rank reads its share with whole weights of its own, so under ZeRO-3 none waits for another's tokens."""
    pages = job.data.validation
    assert pages

    def read() -> list[Row]:
        trained = learner.objective.model
        model = twin(job.encoder, trained, merged(trained, learner.weights(everywhere=True)))
        with closing(Batcher(model, job.encoder, job.encoder.spec.repetition_penalty, None)) as engine:
            reader = PageReader(engine, DecodeSettings(max_new_tokens=job.config.validation.max_new_tokens))
            rows = []
            for page, row in each(reader, pages.pages[ranks.rank :: ranks.count], engine.capacity):
                if isinstance(row, UserError):
                    raise UserError(f"validation page '{page.id}': {row}")
                rows.append(row)
        return rows

    release_memory()
    rows = [row for share in ranks.gather(ranks.together(read)) for row in share]
    release_memory()
    scores = ranks.first(lambda: score_predictions(rows, pages).scores)
    return {CER: scores["raw"]["cer"], "validation_loop_rate": scores["loop_rate"]}
