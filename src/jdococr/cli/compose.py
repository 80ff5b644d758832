"""Running a verb under Hydra, and turning Hydra's errors into one-line messages."""

import logging
import os
import pkgutil
import re
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import hydra
import yaml
from hydra.core.config_store import ConfigStore
from hydra.core.hydra_config import HydraConfig
from hydra.errors import ConfigCompositionException, HydraException, MissingConfigException, OverrideParseException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import ConfigAttributeError, ConfigKeyError, OmegaConfBaseException

from jdococr.cli.arguments import Arguments
from jdococr.cli.keys import choices_of, keys_of, no_such_choice, no_such_key
from jdococr.cli.verbs import VERBS
from jdococr.errors import ReportedElsewhere, UserError, first_line, require_choice, require_extra
from jdococr.runtime.bundled import CONF, RECIPES

_TYPE_NAMES = {int: "a whole number", float: "a number", bool: "true or false", str: "text"}


def run(verb: str, schema: type, arguments: Arguments) -> None:
    ConfigStore.instance().store(f"{verb}_schema", schema)
    if any(override.startswith(("recipe=", "table=")) for override in arguments.overrides):
        _store_recipes(verb)
    if "hydra/launcher=slurm" in arguments.overrides:
        require_extra("slurm", "submitit", "hydra/launcher=slurm")
        logging.getLogger("hydra_plugins").setLevel(logging.INFO)  # It lists the jobs and the paths of their logs.
        arguments = replace(arguments, overrides=[*arguments.overrides, "hydra.mode=MULTIRUN"])
    OmegaConf.register_new_resolver(
        "sweep_dir", lambda out: str(Path(out or "runs", ".sweep").expanduser()), replace=True
    )
    failures = []

    @hydra.main(str(CONF), verb, version_base="1.3")
    def job(composed: DictConfig) -> None:
        sweeping = HydraConfig.get().mode == RunMode.MULTIRUN
        try:
            config = _to_dataclass(verb, schema, composed)
            if sweeping:
                typed = {override.replace("'", "") for override in arguments.overrides}
                applied = [override.replace("'", "") for override in HydraConfig.get().overrides.task]
                config.sweep = "-".join(override for override in applied if override not in typed)
            pkgutil.resolve_name(VERBS[verb].function)(config)
        except (UserError, OSError) as error:
            if sweeping:  # Hydra continues with the other jobs, and raises the first error again at the end.
                if not isinstance(error, ReportedElsewhere):
                    print(f"This job of the sweep has stopped: {error}", file=sys.stderr, flush=True)
                raise
            failures.append(error)

    os.environ["HYDRA_FULL_ERROR"] = "1"  # Without this, Hydra prints its own traceback and exits.
    argv, sys.argv = sys.argv, [sys.argv[0], *arguments.overrides, *arguments.flags]
    try:
        job()
    except (HydraException, OmegaConfBaseException, yaml.YAMLError) as error:
        raise _as_user_error(verb, schema, error) from None
    finally:
        sys.argv = argv
    if failures:
        raise failures[0]


def _to_dataclass(verb: str, schema: type, composed: DictConfig) -> Any:
    """Build the settings dataclass. This rejects unknown keys, which Hydra lets `+key=` add and would then ignore."""
    try:
        return OmegaConf.to_object(OmegaConf.merge(schema, OmegaConf.to_container(composed)))
    except OmegaConfBaseException as error:
        raise _as_user_error(verb, schema, error) from None


def _store_recipes(verb: str) -> None:
    """Register each recipe. On Hydra's search path, every folder next to `recipes/` would become a config group."""
    for file in (RECIPES / f"{name}.yaml" for name in choices_of("recipe", verb)):
        group = Path("recipe", file.parent.relative_to(RECIPES)).as_posix()
        ConfigStore.instance().store(file.stem, OmegaConf.load(file), group, package="_global_")


def _as_user_error(verb: str, schema: type, error: BaseException) -> UserError:
    if isinstance(error, MissingConfigException) and error.missing_cfg_file:
        group, _, choice = error.missing_cfg_file.partition("/")
        if Path(choice).exists() and group != "recipe":
            return no_such_choice(verb, group, choice)
        if choices := sorted({*choices_of(group, verb), *(error.options or ())}):
            require_choice(group, choice, choices)
    cause: BaseException | None = error
    while cause is not None and not isinstance(cause, OmegaConfBaseException):
        cause = cause.__cause__ or cause.__context__
    keys = {key.name: key for key in keys_of(schema)}
    if isinstance(cause, ConfigKeyError | ConfigAttributeError):
        return no_such_key(verb, str(cause.full_key), keys)
    if cause is not None and (key := keys.get(str(cause.full_key))) and key.annotation in _TYPE_NAMES:
        return UserError(f"{key.name} takes {_TYPE_NAMES[key.annotation]} ({first_line(cause)})")
    if isinstance(error, OverrideParseException):
        return UserError(f"'{error.override}' cannot be read as key=value; see jdococr {verb} --help")
    if isinstance(error, ConfigCompositionException) and (match := re.match(r"Ambiguous.*'(.*)'", str(error))):
        return UserError(f"{match[1]} has several values; add -m to run a job for each")
    return UserError(" ".join(str(error).split()))
