"""`jdococr train`."""

import numpy as np

from benchmarks.trainers.task import PAGES_PER_STEP, Task
from jdococr.models.settings import ModelSettings
from jdococr.pages.sets import PageSetSettings
from jdococr.runtime.files import read_log
from jdococr.train.run import train
from jdococr.train.settings import TrainConfig, TrainSettings
from jdococr.train.tracking import METRICS

if __name__ == "__main__":
    task = Task.given()
    trim = task.options.pop("trim", False)
    model = ModelSettings(path=task.model, prompt=task.prompt, max_pixels=task.max_pixels, trim=trim)
    settings = TrainSettings(epochs=task.epochs, pages_per_step=PAGES_PER_STEP, processes=1, **task.options)
    rows = read_log(
        train(TrainConfig(task.out, None, model, PageSetSettings(path=task.pages), train=settings)) / METRICS
    )
    seconds = np.reshape([row["pages"] / row["pages_per_s"] for row in rows], (task.epochs, -1))
    task.answer(seconds.sum(axis=1)[1:].tolist())
