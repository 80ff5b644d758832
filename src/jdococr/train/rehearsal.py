"""What has to be asked of the untrained weights before the first step. Each question loads them for itself."""

from pathlib import Path

import torch

from jdococr.models.batches import to_device
from jdococr.models.load import load_model
from jdococr.runtime.files import read_json, write_json
from jdococr.runtime.progress import progress
from jdococr.train.data.loader import load
from jdococr.train.data.plan import MicroBatch
from jdococr.train.distributed.ranks import Ranks
from jdococr.train.dpo import leads
from jdococr.train.job import TrainJob
from jdococr.train.speedups.packing_check import why_packed_differs

_LEADS = "leads.json"
# The weights in fp32, and room for one pass.
_TRIAL_BYTES_PER_PARAMETER = 5


def why_packing_differs(job: TrainJob, device: torch.device) -> str | None:
    """Compare the packed row with the stock model, a page at a time, on the pages that are least alike."""
    sizes, encoder = job.plan.sizes, job.encoder
    if job.plan.memory.cost.parameters * _TRIAL_BYTES_PER_PARAMETER > job.placement.usable_bytes:
        return "the model is too large to be compared in fp32 on one device"
    by_image = sorted(range(len(sizes)), key=lambda page: sizes[page].image.tokens)
    pages = [by_image[0], by_image[-1], job.plan.largest_page]
    examples = [example.cast(torch.float32) for example in job.source().examples(pages)]
    model = load_model(encoder, torch.float32, job.config.seed, device)
    return why_packed_differs(model, encoder, examples)


def first_leads(job: TrainJob, folder: Path, ranks: Ranks) -> list[float]:
    """DPO's reference, worked out once, so that no second model has to stay in memory."""
    if not ranks.first((folder / _LEADS).exists):
        shares = ranks.gather(ranks.together(lambda: _own_leads(job, ranks)))
        found = [shares[page % ranks.count][page // ranks.count] for page in range(len(job.data.pages))]
        ranks.first(lambda: write_json(folder / _LEADS, {"leads": found}))
    return ranks.first(lambda: read_json(folder / _LEADS)["leads"])


@torch.no_grad()
def _own_leads(job: TrainJob, ranks: Ranks) -> list[float]:
    model = load_model(job.encoder, job.placement.dtype, job.config.seed, ranks.device)
    objective = job.objective(model, job.encoder).eval()
    passes = [MicroBatch(0, [page], 0, 0, False) for page in range(ranks.rank, len(job.data.pages), ranks.count)]
    found = []
    with progress("weighing", len(passes), unit="pairs", show=ranks.is_first, delay_s=2) as bar:
        for _, inputs in load(job.source(), iter(passes), job.config.train.workers, ranks):
            answer_tokens = inputs.pop("pairs").answer_tokens
            found.append(leads(objective.by_token(**to_device(inputs, ranks.device)), answer_tokens).item())
            bar.update()
    return found
