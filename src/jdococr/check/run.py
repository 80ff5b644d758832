"""`jdococr check`: a report on the terminal, and a failure if anything in it is a fault."""

from dataclasses import replace

from jdococr.check.findings import FAULT
from jdococr.check.settings import CheckConfig
from jdococr.errors import UserError


def check(config: CheckConfig) -> None:
    if config.paths:
        config = replace(config, paths=[], data=replace(config.data, path=config.paths[0]))
    if config.data.path:
        from jdococr.check.pages import check_pages as examine
    else:
        from jdococr.check.machine import check_machine as examine
    failures = []
    for finding in examine(config):
        print(finding, flush=True)
        failures += [finding.topic] * (finding.level == FAULT)
    if failures:
        raise UserError(f"faults were found ({', '.join(dict.fromkeys(failures)).lower()}); the lines above name them")
