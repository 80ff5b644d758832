"""`jdococr check`: print a report, and fail if any finding in it is an error."""

from dataclasses import replace

from jdococr.check.findings import ERROR
from jdococr.check.settings import CheckConfig
from jdococr.errors import UserError


def check(config: CheckConfig) -> None:
    if config.paths:
        config = replace(config, paths=[], data=replace(config.data, path=config.paths[0]))
    if config.data.path:
        from jdococr.check.pages import check_pages as run_checks
    else:
        from jdococr.check.machine import check_machine as run_checks
    topics = []
    for finding in run_checks(config):
        print(finding, flush=True)
        topics += [finding.topic] * (finding.level == ERROR)
    if topics:
        raise UserError(f"errors were found ({', '.join(dict.fromkeys(topics)).lower()}); the lines above name them")
