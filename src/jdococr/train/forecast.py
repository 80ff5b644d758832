"""What a job will need, in words, before it starts."""

from statistics import fmean

from jdococr.models.machine import GB
from jdococr.runtime.host import free_disk_bytes
from jdococr.train.job import TrainJob

# The share of a device's peak that the time assumes. It is a typical figure, not one measured for this job.
_ASSUMED_UTILISATION = 0.4
_SAMPLED_STEPS = 50
# A node that is described with more is taken to be several machines.
_MOST_GPUS_IN_A_MACHINE = 8


def forecast(job: TrainJob) -> str:
    plan, placement, settings = job.plan, job.placement, job.config.train
    memory, parameters = plan.memory, plan.memory.cost.parameters
    steps = [plan.share_out(step) for step in range(1, min(plan.steps, _SAMPLED_STEPS) + 1)]
    passes = [work for step in steps for own in step for work in own]
    pass_bytes = max(
        memory.bytes([plan.sizes[plan.largest_page]], plan.checkpointed_share([plan.largest_page])),
        *(memory.bytes([plan.sizes[page] for page in work.pages], work.checkpointed_share) for work in passes),
    )
    state_bytes, checkpoint_bytes = placement.state_bytes(parameters), placement.checkpoint_bytes(parameters)
    # A new checkpoint is whole before an old one goes.
    model_bytes = parameters * placement.dtype.itemsize
    disk_bytes = (settings.keep_checkpoints + 1) * checkpoint_bytes + model_bytes * (settings.export == "best")
    free_bytes = free_disk_bytes(job.folder)
    spread = f"ZeRO-{placement.zero_stage} over {placement.ranks} processes" if placement.ranks > 1 else "one process"
    precision = placement.machine.precision(settings.precision)
    lines = {
        "Model": f"{job.encoder.spec.base_name}, {parameters:,} parameters, {precision}",
        "Pages": f"{len(plan.sizes):,} of {job.data.name}, {fmean(size.tokens for size in plan.sizes):,.0f} tokens on "
        f"average and at most {max(size.tokens for size in plan.sizes):,}; {plan.steps:,} steps",
        "Machine": f"{placement.machine}; {spread}",
        "Memory": f"about {_size(state_bytes + pass_bytes)} {'per GPU' if placement.machine.gpus else 'a process'}: "
        f"{_size(state_bytes)} of training state and {_size(pass_bytes)} for a pass; passes a step: "
        f"{fmean(len(step[0]) for step in steps):.1f}, layers recomputed: "
        f"{fmean(work.checkpointed_share for work in passes):.0%}",
        "Disk": f"{_size(checkpoint_bytes)} a checkpoint, up to {_size(disk_bytes)} at once, and "
        f"{_size(model_bytes)} for the model; {_size(free_bytes)} is free"
        + (", which is TOO LITTLE: choose another out=" if free_bytes < disk_bytes else ""),
        "Output": str(job.folder),
    }
    if len(job.data.sets) > 1:
        drawn = zip(plan.order.draws, job.data.sets, strict=True)
        lines["Epoch"] = ", ".join(f"{draw:,} pages of {one.name} (it has {len(one.pages):,})" for draw, one in drawn)
    if watched := job.data.validation:
        documents = len({page.document for page in watched.pages})
        lines["Watched"] = f"{len(watched.pages):,} validation pages of {watched.name}, in {documents:,} documents"
    if job.obstacle_to_packing:
        lines["Path"] = f"plain, since {job.obstacle_to_packing}"
    elif memory.compiled:
        lines["Path"] = "packed and compiled, which takes about a minute at the start"
    if settings.dry_run:
        lines |= _times(job, fmean(len(step[0]) for step in steps))
    return "\n".join(f"{name + ':':9}{text}" for name, text in lines.items())


def _times(job: TrainJob, micro_batches: float) -> dict[str, str]:
    """Between machines the network may take longer than the arithmetic, which runs at the same time."""
    plan, placement, gbps = job.plan, job.placement, job.config.train.network_gbps
    if not (peak := placement.machine.peak_flops(placement.dtype)):
        return {"Time": "not known for a card that is given by its size alone"}
    peak *= placement.ranks if placement.machine.gpus else 1
    seconds = plan.flops() / peak / _ASSUMED_UTILISATION
    basis = f"if it reaches {_ASSUMED_UTILISATION:.0%} of the peak of {peak / 1e12:,.1f} TFLOPS"
    lines = {}
    if placement.ranks > min(placement.ranks_on_machine, _MOST_GPUS_IN_A_MACHINE):
        sent = placement.bytes_sent(plan.memory.cost.parameters, micro_batches)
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
