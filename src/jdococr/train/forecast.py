"""The summary of memory, disk and time that a job prints before it starts."""

from statistics import fmean

from jdococr.models.machine import GB
from jdococr.runtime.host import free_disk_bytes
from jdococr.train.data.plan import MicroBatch
from jdococr.train.job import TrainJob

# The time estimate assumes this share of a device's peak. It is a typical figure, and is not measured for this job.
_ASSUMED_UTILISATION = 0.4
_SAMPLED_STEPS = 50
# A `train.node` with more GPUs than this is taken to be several machines.
_MAX_GPUS_PER_MACHINE = 8


def forecast(job: TrainJob) -> str:
    plan, placement, settings = job.plan, job.placement, job.config.train
    memory, parameters = plan.memory, plan.memory.cost.parameters
    steps = [plan.split_step(step) for step in range(1, min(plan.steps, _SAMPLED_STEPS) + 1)]
    batches = [batch for step in steps for local in step for batch in local]
    per_step = fmean(len(step[0]) for step in steps)
    largest = MicroBatch(0, [plan.largest_page], checkpointed_share=plan.checkpointed_share([plan.largest_page]))
    peak_bytes = max(map(plan.peak_bytes, [largest, *batches]))
    state_bytes, checkpoint_bytes = placement.state_bytes(parameters), placement.checkpoint_bytes(parameters)
    model_bytes = parameters * placement.dtype.itemsize
    # An old checkpoint is removed only after the new one is complete.
    disk_bytes = (settings.keep_checkpoints + 1) * checkpoint_bytes + model_bytes * (settings.export == "best")
    free_bytes = free_disk_bytes(job.folder)
    spread = f"ZeRO-{placement.zero_stage} over {placement.ranks} processes" if placement.ranks > 1 else "one process"
    precision = placement.machine.precision(settings.precision)
    lines = {
        "Model": f"{job.encoder.spec.base_name}, {parameters:,} parameters, {precision}",
        "Pages": f"{len(plan.sizes):,} of {job.data.name}, {fmean(size.tokens for size in plan.sizes):,.0f} tokens on "
        f"average and at most {max(size.tokens for size in plan.sizes):,}; {plan.steps:,} steps",
        "Machine": f"{placement.machine}; {spread}",
        "Memory": f"about {_size(peak_bytes)} {'per GPU' if placement.machine.gpus else 'a process'}: "
        f"{_size(state_bytes)} of training state and {_size(peak_bytes - state_bytes)} for a micro-batch; "
        f"micro-batches a step: {per_step:.1f}, "
        f"activation checkpointing: {fmean(batch.checkpointed_share for batch in batches):.0%} of layers",
        "Disk": f"{_size(checkpoint_bytes)} a checkpoint, up to {_size(disk_bytes)} at once, and "
        f"{_size(model_bytes)} for the model; {_size(free_bytes)} is free"
        + (", which is TOO LITTLE: choose another out=" if free_bytes < disk_bytes else ""),
        "Output": str(job.folder),
    }
    if len(job.data.sets) > 1:
        drawn = zip(plan.order.draws, job.data.sets, strict=True)
        lines["Epoch"] = ", ".join(f"{draw:,} pages of {one.name} (it has {len(one.pages):,})" for draw, one in drawn)
    if validation := job.data.validation:
        documents = len({page.document for page in validation.pages})
        lines["Eval"] = f"{len(validation.pages):,} validation pages of {validation.name}, in {documents:,} documents"
    if job.why_not_packing:
        lines["Path"] = f"plain, since {job.why_not_packing}"
    elif memory.compiled:
        lines["Path"] = "packed and compiled, which takes about a minute at the start"
    if settings.dry_run:
        lines |= _times(job, per_step)
    return "\n".join(f"{name + ':':9}{text}" for name, text in lines.items())


def _times(job: TrainJob, micro_batches: float) -> dict[str, str]:
    """Estimate the time. Between machines, the network may take longer than the arithmetic that it overlaps with."""
    plan, placement, gbps = job.plan, job.placement, job.config.train.network_gbps
    if not (peak := placement.machine.peak_flops(placement.dtype)):
        return {"Time": "not known for a card that is given by its size alone"}
    peak *= placement.ranks if placement.machine.gpus else 1
    seconds = plan.flops() / peak / _ASSUMED_UTILISATION
    basis = f"if it reaches {_ASSUMED_UTILISATION:.0%} of the peak of {peak / 1e12:,.1f} TFLOPS"
    lines = {}
    if placement.ranks > min(placement.local_ranks, _MAX_GPUS_PER_MACHINE):
        sent = sum(placement.bytes_sent(plan.memory.cost.parameters, micro_batches))
        step_s = sent * 8 / (gbps * 1e9)
        lines["Network"] = (
            f"each machine sends {_size(sent)} in a step, which takes {step_s:,.1f} s at {gbps:g} Gbit/s; "
            "train.network_gbps= gives the speed of yours"
        )
        if step_s * plan.steps > seconds:
            seconds, basis = step_s * plan.steps, "since the GPUs wait for the network; one machine may be quicker"
    minutes = seconds / 60
    return lines | {"Time": f"about {minutes:,.{int(minutes < 10)}f} minutes, loading and saving aside, {basis}"}


def _size(count: float) -> str:
    return f"{count / GB:,.1f} GB" if count >= GB else f"{count / 1e6:,.0f} MB"
