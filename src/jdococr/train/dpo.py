"""The reference log-ratios of direct preference optimisation (DPO). The loss that uses them is `loss.DpoPairs`."""

import torch

from jdococr.models.batches import to_device
from jdococr.models.load import load_model
from jdococr.runtime.files import read_json, write_json
from jdococr.runtime.progress import progress
from jdococr.train.data.loader import load_micro_batches
from jdococr.train.data.plan import MicroBatch
from jdococr.train.distributed.ranks import Ranks
from jdococr.train.job import TrainJob


def reference_log_ratios(job: TrainJob, ranks: Ranks) -> list[float]:
    """Return each pair's log-ratio under the starting weights. They are stored, so no second model stays in memory."""
    # The file and its field keep these names, so that older checkpoints resume.
    path = job.checkpoints.folder / "leads.json"
    if not ranks.first(path.exists):
        by_rank = ranks.gather(ranks.together(lambda: _local_log_ratios(job, ranks)))
        ratios = [by_rank[page % ranks.count][page // ranks.count] for page in range(len(job.data.pages))]
        ranks.first(lambda: write_json(path, {"leads": ratios}))
    return ranks.first(lambda: read_json(path)["leads"])


@torch.no_grad()
def _local_log_ratios(job: TrainJob, ranks: Ranks) -> list[float]:
    model = load_model(job.encoder, job.placement.dtype, job.config.seed, ranks.device)
    objective = job.objective(model, job.encoder).eval()
    batches = [MicroBatch(0, [page]) for page in range(ranks.rank, len(job.data.pages), ranks.count)]
    ratios = []
    with progress("reference", len(batches), unit="pairs", show=ranks.is_first, delay_s=2) as bar:
        for _, inputs in load_micro_batches(job.batch_encoder(), batches, job.config.train.workers, ranks):
            pairs = inputs.pop("pairs")
            ratios.append(pairs.log_ratios(objective.by_token(**to_device(inputs, ranks.device))).item())
            bar.update()
    return ratios
